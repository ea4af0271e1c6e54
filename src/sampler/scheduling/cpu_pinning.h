/*
 * Which CPU the sampler sits on.
 *
 * A request to stop reaches another CPU as a flag at once, and as an interrupt microseconds later
 * (ten or more in a virtual machine). A thread that makes a system call in between stops there, and
 * the call is blamed for the code before it. A timer on the thread's own CPU has no such skid, so
 * the sampler moves there for threads that make system calls.
 */
#pragma once

#include "sampler/scheduling/watchdog.h"

enum { NO_CPU = -1 };

struct seat {
	cpu_set_t allowed;
	bool pinned;
	int cpu;
	uint64_t random;
	struct seat_guard guard;
};

void seat_init(struct seat *seat);

/* By the thread that sat, before it ends. */
void seat_give_up(struct seat *seat);

/*
 * Moves to the CPU, and returns when a timer has interrupted whatever runs there, after so many naps of about
 * 60 us. False if it may not.
 */
bool seat_take(struct seat *seat, int cpu, int64_t naps);

/* Call it before each sleep. */
void seat_keep_until(struct seat *seat, int64_t wake_ns);

void seat_leave(struct seat *seat);
