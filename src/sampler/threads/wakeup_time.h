/*
 * The CPU time that probes cannot see.
 *
 * The kernel charges a thread from the instant that it is woken until it is asleep again, and probes miss
 * three parts of that. Shared among all samples, they would swell the work of a short burst.
 *
 * While an idle CPU switches to the thread, a probe gets the CPU first, and displaces nobody. A timeslice's
 * age is the CPU time charged in it so far. Probes that saw everything would find as many ages in a first
 * span as in a second of the same length, so what the first lacks is unseen. Ages count up to the probe's due
 * time: the thread is also charged for the probe's own interrupt, which would otherwise pass for such a lack.
 *
 * While the thread goes to sleep, the interrupt comes too late. The scheduler then shows that it left the CPU
 * after the due time.
 *
 * A sleep may set the CPU's timer, but not where a probe's is due sooner. Under a hypervisor that costs about
 * as much as the probe's interrupt, which is measured. Only nanosleep and clock_nanosleep count, since the
 * timeout of another wait is seldom near enough to set the timer.
 *
 * The sum goes to the samples that find a thread in one of its waiting calls, since those come in proportion
 * to the wakeups from each.
 */
#pragma once

#include "arch/registers.h"
#include "base/clock.h"

#include <stddef.h>

/* The longest that a wakeup takes under a hypervisor. Spans are shorter where two would outlast a timeslice.
 */
#define WAKEUP_SPAN_NS (15 * MICROSECOND)

#define AGE_UNKNOWN INT64_MIN

/* Of one process. Start it zeroed. */
struct wakeup_time {
	int64_t unseen_ns;     /* not yet given to a sample; chance can make it negative */
	double variance;       /* of that, in ns squared */
	int64_t returnable_ns; /* how much may still be taken back from samples */
	int64_t samples, samples_with_age;
};

/* The last few places at which a thread was seen blocked. Start it zeroed. */
struct wait_sites {
	struct wait_site {
		uint64_t pc, sp;
	} sites[8];
	size_t added;
};

/* The one in which a probe found a thread. */
struct timeslice {
	int64_t age_ns;          /* at the probe's due time, so negative if it began later; or AGE_UNKNOWN */
	int64_t usual_length_ns; /* of the thread's recent ones */
	int64_t timer_cost_ns;   /* for each of its waits, on average */
};

/* For each probe that displaces a thread. */
void wakeup_time_add_sample(struct wakeup_time *time, int64_t weight_ns, struct timeslice timeslice);

/* For each thread that left the CPU after a probe was due. */
void wakeup_time_add_missed(struct wakeup_time *time, int64_t weight_ns);

/* The weight to use for a sample at a wait site. It is positive. */
int64_t wakeup_time_adjust(struct wakeup_time *time, int64_t weight_ns);

void wait_sites_add(struct wait_sites *sites, const struct registers *registers);
bool wait_sites_contain(const struct wait_sites *sites, const struct registers *registers);
