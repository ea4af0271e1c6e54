/*
 * Who alone keeps each node alive: its immediate dominator, the nearest node that every path to it goes
 * through.
 *
 * Two kinds of edge do not count, or nearly all would seem shared: those from what only a higher rank of root
 * reaches, and those to a node that a root points at.
 */
#pragma once

#include "census/graph/reach.h"

/* In the place of a node. The first is for the root that the node's shortest path begins at. */
#define HELD_BY_ROOT (NO_ID - 1)
#define HELD_BY_SEVERAL_ROOTS (NO_ID - 2)

/* One for each node, to be freed. */
uint32_t *find_dominators(const struct graph *graph, const struct reach *reach);
