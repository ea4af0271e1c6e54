/* Looking at threads: each is read where it lies if it is blocked, and stopped only if it runs. */
#pragma once

#include "sampler/seat.h"
#include "sampler/snapshot.h"

struct observer {
	struct batch batch;
	struct stopper stopper;
	struct resolver resolver;
	VEC(struct snapshot *) taken, spare;
	size_t resolved; /* of those taken */
	thread_vec held;
	struct moment now;
	int64_t tick_ns; /* when this tick began */
	int64_t woke_ns; /* when the sampler last took a CPU, perhaps from a thread */
	struct seat seat;
	thread_vec visits;
	int64_t spin_until_ns;
	bool holding;        /* threads stay stopped until observer_release */
	bool blocked_only;   /* running threads are passed over */
	struct error notice; /* why a process had to be given up */
};

void observer_init(struct observer *observer, pid_t own_child);
void observer_deinit(struct observer *observer);

void observer_look(struct observer *observer, struct thread *thread);

/* Copies the threads that have stopped, and lets them go unless holding. Never waits. */
void observer_collect(struct observer *observer);

/* Stops asked for in that tick or later and still to come, but for threads since found blocked. */
size_t observer_awaited(const struct observer *observer, int64_t since_tick);

/* Copies and lets go of the threads that were held. */
void observer_release(struct observer *observer);

/* Unwinds one snapshot and counts it. False if there was none. */
bool observer_resolve_one(struct observer *observer);
