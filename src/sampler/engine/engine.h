/* Turning to perf events when the choice calls for them, and telling the batch what came of it. */
#pragma once

#include "sampler/engine/perf_source.h"

/* Before the first tick and after each. If perf events were asked for and are refused, sampling ends. */
void engine_update(struct tick_context *context, struct perf_source *perf, struct process_tree *tree);

/* Whether frequent ticks would learn nothing: perf events take all CPU samples, and no thread has lately
 * begun a wait. */
bool engine_is_quiet(const struct tick_context *context);

void engine_describe(const struct tick_context *context, const struct perf_source *perf, struct batch *batch);
