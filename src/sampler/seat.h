/*
 * Which CPU the sampler sits on, and its right to it.
 *
 * A request to stop reaches another CPU as a flag at once, and as an interrupt microseconds later
 * (ten or more in a virtual machine). A thread that makes a system call in between stops there, and
 * the call is blamed for the code before it. A timer on the thread's own CPU has no such skid, so
 * the sampler moves there for threads that make system calls.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct seat {
	cpu_set_t allowed;
	bool pinned;
	int cpu;
	uint64_t random;
};

void seat_init(struct seat *seat);

/* Moves to the CPU, and returns when a timer has interrupted whatever runs there. */
bool seat_take(struct seat *seat, int cpu);

void seat_leave(struct seat *seat);

/* Lets the calling thread preempt others, without which a busy machine would bias the samples. */
void seat_claim_priority(void);
