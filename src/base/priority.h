/* The sampler's right to a CPU that other threads want. */
#pragma once

#include "base/starvation.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Lets the calling thread preempt others, without which a busy machine would bias the samples. True if it has
 * made the thread a real-time one by its own choice. The guard takes a real-time priority away if higher ones
 * leave the thread no CPU at all; stop it before the thread ends.
 */
bool priority_claim(struct starvation_guard *guard);

/* For every other thread. Under chrt its longer work, such as naming frames, would stall the target. */
void priority_leave_to_sampler(void);

struct priority {
	bool real_time, demoted;
	int level; /* of its real-time priority, pidprof's choice or the user's, but for long ticks; or 0 */
	int64_t used_ns;
	struct starvation_guard crowd_guard, rank_guard;
};

/* Claims the priority. The first tick reads every thread. */
void priority_begin(struct priority *priority, size_t threads);
void priority_end(struct priority *priority);

/* After each tick. Long ticks run at ordinary priority, or they would starve the threads on their CPU. */
void priority_adjust(struct priority *priority, int64_t tick_length_ns);

/* The same beforehand, for a tick that is known to be long. */
void priority_expect_long_tick(struct priority *priority);

/* Around the part of even a long tick in which threads are held, since they would wait with the sampler. */
void priority_set_urgent(const struct priority *priority, bool urgent);

/* Whether the thread gets a CPU as soon as it wakes. */
static inline bool priority_is_punctual(const struct priority *priority)
{
	return priority->level && !priority->demoted;
}
