/*
 * The CPU time of a thread's switches, where its timeslices are too brief for wakeup_time.h to judge by ages.
 *
 * Probes may then see only a tenth of the thread's CPU time, and any longer work in between would get the
 * rest. Their weights say how much they have seen, and the kernel how much there was. The difference is
 * measured where the thread wakes only briefly, and is owed to its waits for each of its timeslices.
 *
 * Weights are not exact, so only what neither chance nor their error can explain counts. It is a lower bound.
 */
#pragma once

#include "sampler/sink.h"

struct seen_time {
	double ns, variance;
};

/* Of one thread. Start it zeroed. */
struct switch_time {
	struct seen_time since_visit;
	struct {
		struct seen_time seen;
		double cpu_ns, timeslices;
	} brief; /* of the spans in which it woke only briefly */
	double all_timeslices;
	double given_ns;             /* to samples at its waits, beyond their own weights */
	struct cpu_sample last_wait; /* the latest of those in this batch, or one of no weight */
};

/* For each probe that displaces the thread. */
void switch_time_add_sample(struct switch_time *time, int64_t weight_ns);

/* Call it at each visit, with what the thread has used since the last; or with 0 if the weights are in doubt.
 */
void switch_time_add_span(struct switch_time *time, int64_t cpu_ns, int64_t timeslices);

/* What to add to this sample at one of its waits, which is at least `change_ns`. */
int64_t switch_time_pay(struct switch_time *time, struct cpu_sample wait, int64_t change_ns);

/* At the end of a batch. Samples at waits can be seconds apart, so much may be owed since the last. The
 * result adds that to the last one, or has no weight. */
struct cpu_sample switch_time_settle(struct switch_time *time);
