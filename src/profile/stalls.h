/*
 * Stalls: times for which a thread that usually waits in one place, as an event loop does, stayed away from
 * it. A finder takes one profile, or one after another of the same capture.
 */
#pragma once

#include "profile/time_axis.h"

struct stall {
	int64_t pid, tid;
	int64_t start_us, length_us;
	bool is_open; /* the thread had not come back when the profile ended */
	/* In the latest profile. */
	uint32_t home; /* a sample of its usual wait, or NO_ID */
	struct id_list
		spans; /* the indexes of the thread's spans from the stall's start on, and some after it */
};

struct stall_finder {
	int64_t least_us;
	/* The stall is valid only during the call. An open one is given again with the next profile. */
	void (*take)(struct stall_finder *self, const struct stall *stall);
	struct table threads;
};

/* In sparse spans one reading stands for a whole round, however briefly the thread was there. */
int64_t shortest_sparse_stall_ns(const struct profile *profile);

void stall_finder_add(struct stall_finder *finder, const struct profile *profile);
void stall_finder_deinit(struct stall_finder *finder);
