/*
 * Pinning the sampler to the CPU of the thread that it samples.
 *
 * A request to stop reaches another CPU as a flag at once, and as an interrupt microseconds later
 * (ten or more in a virtual machine). A thread that makes a system call in between stops there, and
 * the call is blamed for the code before it. A timer on the thread's own CPU has no such skid, so
 * the sampler moves there for threads that make system calls.
 */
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

/*
 * Moves to the CPU, and returns when a timer has interrupted whatever runs there, after so many naps of about
 * 60 us. False if it may not.
 */
bool cpu_pinning_move_to(struct cpu_pinning *pinning, int cpu, int64_t naps);

/* Call it before each sleep, so that the watchdog knows when the sampler should be running again. */
void cpu_pinning_keep_until(struct cpu_pinning *pinning, int64_t wake_ns);

void cpu_pinning_release(struct cpu_pinning *pinning);
