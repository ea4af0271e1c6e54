/* From a graph to a profile, as --retainers, --retained and --unreachable ask. */
#pragma once

#include "census/graph/reach.h"
#include "census/job.h"

void graph_answer(struct graph *graph, const struct reach *reach, struct census_job *job);
