/* A snapshot of running processes: a sink that keeps what one tick of the sampler saw of each thread. */
#pragma once

#include "sampler/sink.h"
#include "snapshot/snapshot.h"
#include "stack/symbolization.h"

struct snapshot_sink {
	struct sample_sink sink;
	VEC(struct seen_thread {
		struct identity identity;
		struct observation observation;
	}) threads;
};

void snapshot_sink_init(struct snapshot_sink *sink);
void snapshot_sink_deinit(struct snapshot_sink *sink);

/* Names the stacks, which are in `batch`, and adds the threads to an empty snapshot. */
void snapshot_sink_collect(struct snapshot_sink *sink, const struct batch *batch,
			   struct stack_symbolizer *symbolizer, enum frame_mode mode,
			   struct snapshot *snapshot);
