/* A call graph pruned until a person can read it. */
#pragma once

#include "profile/totals.h"

struct graph_options {
	double node_percent, edge_percent;
	int node_limit;
};

#define GRAPH_DEFAULTS ((struct graph_options){ .node_percent = 0.5, .edge_percent = 0.1, .node_limit = 80 })

struct graph {
	struct totals totals;
	id_vec nodes; /* largest first */
	edge_vec edges;
	size_t small_nodes, surplus_nodes, small_edges; /* how many were left out, and why */
};

void graph_init(struct graph *graph, const struct view *view, const struct graph_options *options);
void graph_deinit(struct graph *graph);
