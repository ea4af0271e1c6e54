/*
 * The CPU time that probes cannot see.
 *
 * The kernel charges a thread from the instant that it is woken, so also for the microseconds in which an
 * idle CPU restarts its timer and switches to it. A probe that falls there gets the CPU first, and displaces
 * nobody. Shared among all samples, that time would swell the work of a short burst.
 *
 * Probes that saw everything would find as many timeslices in their first few microseconds as in the next
 * few, or more. What the first span lacks is therefore unseen. It goes to the samples that find a thread in
 * one of its waiting calls, since those come in proportion to the wakeups from each.
 */
#pragma once

#include "arch/registers.h"
#include "base/clock.h"

#include <stddef.h>

/* Longer than a wakeup, which takes up to 15 us under a hypervisor. Timeslices must outlast two such spans.
 */
#define WAKEUP_SPAN_NS (20 * MICROSECOND)

enum { AGE_UNKNOWN = -1 };

/* Of one process. Start it zeroed. */
struct wakeup_time {
	int64_t unseen_ns; /* not yet taken; chance can make it negative */
	double variance;   /* of that, in ns squared */
	int64_t taken_ns;
	int64_t samples, samples_with_age;
};

/* The last few places at which a thread was seen blocked. Start it zeroed. */
struct wait_sites {
	struct wait_site {
		uint64_t pc, sp;
	} sites[8];
	size_t added;
};

/* For each probe that finds a thread. `age_ns` is what that has been charged in this timeslice. */
void wakeup_time_add_sample(struct wakeup_time *time, int64_t weight_ns, int64_t age_ns);

/* What to add to the weight of a sample at a wait site. */
int64_t wakeup_time_take(struct wakeup_time *time);

void wait_sites_add(struct wait_sites *sites, const struct registers *registers);
bool wait_sites_contain(const struct wait_sites *sites, const struct registers *registers);
