/* The perf engine: CPU samples of native code from perf events, which stop nothing. */
#pragma once

#include "perf/record.h"
#include "sampler/engine/tick_context.h"
#include "sampler/threads/process_tree.h"

/* Start it zeroed. */
struct perf_source {
	struct perf_events events;
	int64_t due_ns; /* when the rings must be read next, if it is open */
	/* The copy pauses the thread, so it starts small. When a stack outgrows it, the events are opened
	 * anew. */
	uint32_t wanted_stack_bytes;
	/* The same happens when the period proves too short for the load, or too long for short-lived
	 * threads. */
	int64_t least_period_ns, wanted_period_ns;
	bool has_churn;
	bool met_go; /* and when Go code turns up, whose stacks need the kernel's frame chain too */
	int64_t samples, new_threads, counted_since_ns;
	int64_t new_thread_ns; /* when the latest began, or the events were opened */
	struct stack_capture capture;
	VEC(struct perf_record) mappings; /* among the records that are being read */
	word_vec joined;
};

/* For all threads of the tree, and those that they go on to start. */
must_check bool perf_source_open(struct perf_source *source, const struct tick_context *context,
				 struct process_tree *tree, struct error *err);

/* Gives events to the tree's arrivals. False if all must be opened anew instead. */
bool perf_source_add_arrivals(struct perf_source *source, struct process_tree *tree);

/* May be called twice. */
void perf_source_close(struct perf_source *source);

static inline bool perf_source_is_open(const struct perf_source *source)
{
	return source->events.rings.count;
}

static inline bool perf_source_is_outgrown(const struct perf_source *source)
{
	return perf_source_is_open(source) &&
	       (source->wanted_stack_bytes > source->events.options.stack_bytes ||
		source->wanted_period_ns != source->events.options.period_ns ||
		(source->met_go && !source->events.options.user_frames));
}

/* Gives the sink the samples that have come, but for those after `until_ns`. */
void perf_source_read(struct perf_source *source, struct tick_context *context, struct process_tree *tree,
		      int64_t until_ns);
