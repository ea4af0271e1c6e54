/* A shortest path to each node, from the roots of the lowest rank that reach it. */
#pragma once

#include "census/graph/graph.h"

struct reached {
	uint32_t parent; /* NO_ID where a root points at it */
	uint32_t step;   /* the name of the edge from there */
	uint32_t root;   /* the name of the path's root */
	uint8_t rank;
	bool found;
};

struct reach {
	struct reached *nodes;
	id_vec order; /* each node comes after its parent */
};

/* What no root reaches gets RANK_LOST, and paths from a root named `lost` to where each lost structure
 * begins. */
void reach_init(struct reach *reach, const struct graph *graph, uint32_t lost);
void reach_deinit(struct reach *reach);
