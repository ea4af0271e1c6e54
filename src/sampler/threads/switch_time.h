/*
 * The CPU time of a thread's switches, beyond what wakeup_time.h infers from the ages of timeslices.
 *
 * Probes may see only a tenth of a brief timeslice, and any longer work in between would get the rest. Their
 * weights say how much they have seen, and the kernel how much there was. The difference is measured where
 * the thread runs only brief bursts, and is taken to hold for each of its timeslices.
 *
 * Weights are not exact. A difference that chance or their error could explain counts for nothing, and one
 * that is far beyond both counts in full.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What probes have seen of some timeslices, and what the kernel has charged for them. */
struct switch_sums {
	double seen_ns, variance, error_ns;
	double cpu_ns, timeslices;
};

/* Of one thread. Start it zeroed. */
struct switch_time {
	struct switch_sums span; /* since `span_start_ns` */
	int64_t span_start_ns, span_visits;
	double probe_weight_ns;

	/* These fade together, since loads change. */
	struct switch_sums brief; /* of the spans of brief bursts */
	double all_timeslices, inferred_ns;

	struct switch_sums untaken;    /* of all spans since switch_time_take */
	double untaken_in_brief_phase; /* of those timeslices */
};

/* For each probe that displaces the thread. No probe could fall in `blind_share` of the time. */
void switch_time_add_sample(struct switch_time *time, int64_t weight_ns, double blind_share);

/* For what wakeup_time.h adds to one of the thread's samples. */
void switch_time_add_inferred(struct switch_time *time, int64_t inferred_ns);

struct switch_visit {
	int64_t ns;
	int64_t cpu_ns, timeslices; /* since the last visit */
	int64_t probe_weight_ns;    /* of a sample, had there been one */
	bool in_brief_phase;        /* see burst_phase.h */
};

void switch_time_add_visit(struct switch_time *time, struct switch_visit visit);

/* Drops what has not been judged yet. Call it in place of that if the weights are in doubt. */
void switch_time_begin_span(struct switch_time *time, int64_t now_ns);

struct switch_cost {
	int64_t ns, in_brief_phase_ns;
};

/* What the thread's waits are owed since the last call. */
struct switch_cost switch_time_take(struct switch_time *time);
