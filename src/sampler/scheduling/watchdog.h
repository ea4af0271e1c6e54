/*
 * A thread that frees the sampler from a CPU that it cannot get.
 *
 * The kernel cannot move a pinned thread out of a real-time one's way, and whatever the sampler had
 * asked to stop would stay stopped meanwhile.
 */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct seat_guard {
	bool started;
	pthread_t thread, sampler;
	cpu_set_t allowed;
	int timer;
	_Atomic bool ending;
	_Atomic bool unpinned; /* the sampler was late, and has lost its seat */
	_Atomic int cpu;       /* that it was to be on */
	_Atomic int64_t expected_ns;
	_Atomic int64_t freed_ns; /* the last time that it could not run at all */
	_Atomic int starved_cpu;
};

/* Guards the calling thread, which must not be pinned yet. False if the system has no thread to spare. */
bool seat_guard_start(struct seat_guard *guard, const cpu_set_t *allowed);
void seat_guard_stop(struct seat_guard *guard);

/* The sampler is to be running on that CPU by then, and to call this again soon after. */
void seat_guard_expect(struct seat_guard *guard, int cpu, int64_t ns);
void seat_guard_relax(struct seat_guard *guard);
