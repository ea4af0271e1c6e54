/* One stretch of a capture: the raw stacks that its samples refer to, and what is known about the sampling.
 */
#pragma once

#include "profile/profile.h"
#include "stack/raw_stack.h"

/*
 * Those of a thread that may have run on into a system call before the stop reached it. One such stop hands
 * the thread to probes, but a short-lived thread is gone by then.
 */
struct doubtful_samples {
	int64_t count, weight_ns;
};

/* Why probes cannot take a thread's CPU samples, at any priority. */
enum probe_obstacle { OBSTACLE_NONE, OBSTACLE_REAL_TIME, OBSTACLE_AFFINITY, OBSTACLE_KERNEL };

/* Start it zeroed. */
struct batch {
	struct table stacks;
	struct capture_facts facts;
	int64_t clock_offset_ns; /* from the monotonic clock to the time since 1970 */
	char engine[256];        /* which took the CPU samples, and why */
	int64_t partial_ticks;   /* that had no time to read every thread */
	bool stops_all; /* ticks take the stack of every running thread, so its wall time needs no estimate */
	bool met_split_tick; /* of --stop-all, that ran out of time to hold the threads together */
	/* The CPU time that ticks saw pass, and the part in bursts too brief for samples to see their start.
	 */
	int64_t visited_cpu_ns, brief_cpu_ns;
	struct doubtful_samples doubtful; /* of threads that lived for under a second */
	int64_t held_in_calls_ns;         /* the wall time of --stop-all's samples that have the same doubt */
	int64_t queued_ns;                /* for which ticks saw threads wait for a CPU */
	int64_t starved_ns;               /* by which ticks came long after they were due */
	int64_t sampler_cpu_ns;           /* its own */
	bool met_32_bit, met_ignored_children, met_too_deep_stack, met_lost_goroutine;
	bool met_outranking_threads; /* whose CPU samples came from stops */
	bool met_unplaced;
	enum probe_obstacle probe_obstacle; /* of a thread with such time */
	bool unplaced_for_priority;         /* some while the sampler had no real-time priority */
	bool unplaced_python; /* some wall time, whose state of the GIL is as doubtful as its stack */
	bool unplaced_native; /* some in native code, where --engine ptrace kept perf events from helping */
	struct error unsupported_python, refused_descendant, given_up, perf_refusal,
		kernel_frames_lack; /* or "" */
	bool early; /* it was taken before its interval ended, only so that what follows can be freed */
	/* No later batch refers to these. */
	module_vec retired; /* for stack_symbolizer_release */
	struct code_store retired_code;
};

void batch_deinit(struct batch *batch);

/* The id of a stack that consists of that marker. */
uint32_t batch_marker_stack(struct batch *batch, enum marker marker);
bool batch_stack_is_marker(const struct batch *batch, uint32_t stack);
