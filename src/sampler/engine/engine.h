/* Turning to perf events when the choice calls for them, and telling the batch what came of it. */
#pragma once

#include "sampler/engine/perf_source.h"

/* Before the first tick, and after each tick or reading of the rings. True if engine_change_events is called
 * for. */
must_check bool engine_review(struct tick_context *context, struct perf_source *perf,
			      struct process_tree *tree);

/*
 * Opens the perf events, opens them anew or gives them up. The kernel takes many milliseconds over that, so
 * no stop must be under way. If they were asked for and are refused, sampling ends.
 */
void engine_change_events(struct tick_context *context, struct perf_source *perf, struct process_tree *tree);

/* Whether frequent ticks would learn nothing: perf events take all CPU samples, and no thread has lately
 * begun a wait. */
bool engine_is_quiet(const struct tick_context *context);

void engine_describe(const struct tick_context *context, const struct perf_source *perf, struct batch *batch);
