/* Pinning the sampler to one CPU, so that it interrupts whatever runs there; see engine/probe.h. */
#pragma once

#include "sampler/scheduling/watchdog.h"

enum { NO_CPU = -1 };

struct cpu_pinning {
	cpu_set_t allowed;
	bool pinned;
	int cpu;
	uint64_t random;
	struct watchdog watchdog;
};

void cpu_pinning_init(struct cpu_pinning *pinning);

/* The thread that was pinned calls this before it ends. */
void cpu_pinning_end(struct cpu_pinning *pinning);

/* By the affinity that pidprof was started with. */
bool cpu_pinning_is_allowed(const struct cpu_pinning *pinning, int cpu);

/* It is allowed, and the sampler has not just starved there. */
bool cpu_pinning_may_use(const struct cpu_pinning *pinning, int cpu);

/* False if it may not. */
bool cpu_pinning_move_to(struct cpu_pinning *pinning, int cpu);

/* The same, and then it sleeps for so many naps of about 60 us. */
bool cpu_pinning_nap_on(struct cpu_pinning *pinning, int cpu, int64_t naps);

/* Call it before each sleep, so that the watchdog knows when the sampler should be running again. */
void cpu_pinning_keep_until(struct cpu_pinning *pinning, int64_t wake_ns);

void cpu_pinning_release(struct cpu_pinning *pinning);
