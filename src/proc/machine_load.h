/* What the machine's CPUs are doing. A container's imitations of these files in /proc are not believed. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct machine_load {
	int loadavg;
	bool lacks_loadavg;
	cpu_set_t busy_cpus;              /* that hardly idled between the last two readings */
	uint32_t idle_ticks[CPU_SETSIZE]; /* at the last one */
	int64_t read_ns, due_ns;
};

#define MACHINE_LOAD_INIT                                                                                    \
	{                                                                                                    \
		.loadavg = -1                                                                                \
	}

void machine_load_deinit(struct machine_load *load);

/* True if the caller is the only runnable thread. */
bool machine_load_is_alone(struct machine_load *load);

/* Renews `busy_cpus`, at most once in that span. */
void machine_load_update(struct machine_load *load, int64_t now_ns, int64_t span_ns);

/* Takes the text of /proc/stat as the reading of that time. */
void machine_load_add_reading(struct machine_load *load, const char *text, int64_t now_ns);
