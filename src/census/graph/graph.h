/* A heap as a graph: Python's objects or malloc's blocks, what each points to, and the roots. */
#pragma once

#include "base/table.h"

struct graph_node {
	uint64_t address, bytes;
	uint32_t type;       /* in `texts` */
	uint32_t first_edge; /* its edges end where the next node's begin */
};

/* A root of a lower rank is the likelier reason why something is kept, and takes all the blame for it. */
struct graph_root {
	uint32_t name, node;
	uint8_t rank;
};

enum { RANK_LOST = UINT8_MAX };

struct graph {
	struct table texts;
	VEC(struct graph_node) nodes;
	id_vec edges;      /* the nodes that they lead to */
	id_vec edge_names; /* empty, or one for each edge; with none or NO_ID it goes by its holder's type */
	VEC(struct graph_root) roots;
};

struct edge_range {
	uint32_t first, end;
};

static inline struct edge_range graph_edges(const struct graph *graph, uint32_t node)
{
	return (struct edge_range){ graph->nodes.items[node].first_edge,
				    node + 1 < graph->nodes.count ? graph->nodes.items[node + 1].first_edge
								  : (uint32_t)graph->edges.count };
}

/* With all that its analysis will take; SIZE_MAX if there are too many nodes or edges to number. */
static inline size_t graph_bytes(const struct graph *graph)
{
	enum { BYTES_FOR_NODE = 112, BYTES_FOR_EDGE = 12, COUNT_LIMIT = 1 << 30 };
	if (graph->nodes.count > COUNT_LIMIT || graph->edges.count + graph->roots.count > COUNT_LIMIT)
		return SIZE_MAX;
	return graph->nodes.count * BYTES_FOR_NODE + graph->edges.count * BYTES_FOR_EDGE +
	       graph->roots.count * sizeof *graph->roots.items + 2 * graph->texts.arena.total;
}

static inline void graph_deinit(struct graph *graph)
{
	table_deinit(&graph->texts);
	vec_deinit(&graph->nodes);
	vec_deinit(&graph->edges);
	vec_deinit(&graph->edge_names);
	vec_deinit(&graph->roots);
}
