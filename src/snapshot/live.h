/* A snapshot of running processes: a sink that keeps what one tick of the sampler saw of each thread. */
#pragma once

#include "snapshot/seen.h"

struct snapshot_sink {
	struct sample_sink sink;
	seen_thread_vec threads; /* once the sampler has stopped; good until it is destroyed */
};

void snapshot_sink_init(struct snapshot_sink *sink);
void snapshot_sink_deinit(struct snapshot_sink *sink);
