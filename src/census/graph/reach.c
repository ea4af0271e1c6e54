#include "census/graph/reach.h"

static void add_root(struct reach *reach, struct graph_root root)
{
	if (reach->nodes[root.node].found)
		return;
	reach->nodes[root.node] = (struct reached){ NO_ID, NO_ID, root.name, root.rank, true };
	vec_push(&reach->order, root.node);
}

/* Breadth first, from the nodes that are in `order` from `next` on. */
static void expand(struct reach *reach, const struct graph *graph, size_t next)
{
	for (; next < reach->order.count; next++) {
		uint32_t from = reach->order.items[next];
		struct reached holder = reach->nodes[from];
		struct edge_range edges = graph_edges(graph, from);
		for (uint32_t edge = edges.first; edge < edges.end; edge++) {
			uint32_t to = graph->edges.items[edge];
			if (reach->nodes[to].found)
				continue;
			uint32_t step = graph->edge_names.count ? graph->edge_names.items[edge] : NO_ID;
			reach->nodes[to] =
				(struct reached){ from, step == NO_ID ? graph->nodes.items[from].type : step,
						  holder.root, holder.rank, true };
			vec_push(&reach->order, to);
		}
	}
}

/* First from the nodes that nothing points to. What is left then hangs from cycles. */
static void add_lost(struct reach *reach, const struct graph *graph, uint32_t name)
{
	uint32_t count = (uint32_t)graph->nodes.count;
	scoped_free bool *is_held = allocate(count, sizeof *is_held);
	for (uint32_t node = 0; node < count; node++) {
		struct edge_range edges = graph_edges(graph, node);
		for (uint32_t edge = edges.first; !reach->nodes[node].found && edge < edges.end; edge++)
			is_held[graph->edges.items[edge]] = true;
	}
	for (int in_cycles = 0; in_cycles < 2; in_cycles++)
		for (uint32_t node = 0; node < count; node++) {
			size_t next = reach->order.count;
			if (in_cycles || !is_held[node])
				add_root(reach, (struct graph_root){ name, node, RANK_LOST });
			expand(reach, graph, next);
		}
}

void reach_init(struct reach *reach, const struct graph *graph, uint32_t lost)
{
	*reach = (struct reach){ .nodes = allocate_large(graph->nodes.count, sizeof *reach->nodes) };
	vec_reserve(&reach->order, graph->nodes.count);
	for (int rank = 0, next_rank; rank < RANK_LOST; rank = next_rank) {
		size_t next = reach->order.count;
		next_rank = RANK_LOST;
		vec_each (root, &graph->roots) {
			if (root->rank == rank)
				add_root(reach, *root);
			else if (root->rank > rank)
				next_rank = MIN(next_rank, root->rank);
		}
		expand(reach, graph, next);
	}
	add_lost(reach, graph, lost);
}

void reach_deinit(struct reach *reach)
{
	free(reach->nodes);
	vec_deinit(&reach->order);
}
