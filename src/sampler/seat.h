/*
 * Which CPU the sampler sits on, and its right to it.
 *
 * A request to stop reaches another CPU as a flag at once, and as an interrupt microseconds later
 * (ten or more in a virtual machine). A thread that makes a system call in between stops there, and
 * the call is blamed for the code before it. A timer on the thread's own CPU has no such skid, so
 * the sampler moves there for threads that make system calls.
 */
#pragma once

#include "sampler/seat_guard.h"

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

/* Moves to the CPU, and returns when a timer has interrupted whatever runs there. False if it may not. */
bool seat_take(struct seat *seat, int cpu);

/* Call it before each sleep. */
void seat_keep_until(struct seat *seat, int64_t wake_ns);

void seat_leave(struct seat *seat);

/* When the sampler could last have noticed a stop that it sees now: earlier, if it was just starved. */
int64_t seat_attentive_since(const struct seat *seat, int64_t now_ns);

/* Lets the calling thread preempt others, without which a busy machine would bias the samples.
 * True if it has made the thread a real-time one. */
bool seat_claim_priority(void);

struct seat_pace {
	bool real_time, modest;
	int64_t used_ns;
};

/* Claims the priority. The first tick reads every thread. */
void seat_pace_begin(struct seat_pace *pace, size_t threads);

/* After each tick. Long ticks run at ordinary priority, or they would starve the threads on their CPU. */
void seat_pace(struct seat_pace *pace, int64_t tick_length_ns);
