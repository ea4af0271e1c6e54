#include "profile/graph.h"

#include <math.h>

static double entropy_term(int64_t part, int64_t whole)
{
	double share = whole ? fmin(fabs((double)part / (double)whole), 1) : 0;
	return share > 0 ? -share * log2(share) : 0;
}

/*
 * A node earns its place by its own weight and by how much the flow forks or joins there, so that
 * chains of wrappers are the first to go.
 */
static double *score_nodes(const struct graph *graph)
{
	const struct view *view = graph->totals.view;
	double *scores = allocate(view->nodes.count, sizeof *scores);
	scoped_free bool *has_caller = allocate(view->nodes.count, sizeof(bool));
	scoped_free bool *has_callee = allocate(view->nodes.count, sizeof(bool));
	vec_each (edge, &graph->edges) {
		if (edge->caller == edge->callee)
			continue;
		scores[edge->caller] +=
			entropy_term(edge->weight, totals_cumulative(&graph->totals, edge->caller)[view->by]);
		scores[edge->callee] +=
			entropy_term(edge->weight, totals_cumulative(&graph->totals, edge->callee)[view->by]);
		has_callee[edge->caller] = has_caller[edge->callee] = true;
	}
	vec_each (node, &graph->nodes) {
		int64_t self = totals_self(&graph->totals, *node)[view->by],
			cumulative = totals_cumulative(&graph->totals, *node)[view->by];
		double bits = scores[*node] + entropy_term(self, cumulative) + !has_caller[*node] +
			      !has_callee[*node];
		scores[*node] = bits * (double)llabs(cumulative) + (double)llabs(self);
	}
	return scores;
}

static int compare_descending(const void *left, const void *right)
{
	return COMPARE(*(const double *)right, *(const double *)left);
}

static void keep_best(struct graph *graph, bool *kept, size_t limit)
{
	scoped_free double *scores = score_nodes(graph);
	scoped_free double *sorted = allocate(graph->nodes.count, sizeof *sorted);
	for (size_t i = 0; i < graph->nodes.count; i++)
		sorted[i] = scores[graph->nodes.items[i]];
	qsort(sorted, graph->nodes.count, sizeof *sorted, compare_descending);
	double last = sorted[limit - 1];
	size_t ties = 0, count = 0;
	for (size_t i = 0; i < limit; i++)
		ties += !(sorted[i] > last);
	vec_each (node, &graph->nodes) {
		bool tied = !(scores[*node] > last) && !(scores[*node] < last) && ties;
		ties -= tied;
		kept[*node] = tied || scores[*node] > last;
		if (kept[*node])
			graph->nodes.items[count++] = *node;
	}
	graph->surplus_nodes = graph->nodes.count - count;
	graph->nodes.count = count;
}

static bool joined_otherwise(const struct graph *graph, const struct edge_index *callees, const bool *dropped,
			     uint32_t id)
{
	const struct edge *edges = graph->edges.items;
	scoped_free bool *seen = allocate(graph->totals.view->nodes.count, sizeof *seen);
	scoped_vec id_vec pending = { 0 };
	vec_push(&pending, edges[id].caller);
	while (pending.count && !seen[edges[id].callee]) {
		uint32_t node = pending.items[--pending.count];
		for (uint32_t i = callees->first[node]; i < callees->first[node + 1]; i++) {
			uint32_t other = callees->ids[i];
			if (other != id && !dropped[other] && !seen[edges[other].callee]) {
				seen[edges[other].callee] = true;
				vec_push(&pending, edges[other].callee);
			}
		}
	}
	return seen[edges[id].callee];
}

/* A node keeps its heaviest incoming edge whatever its weight, so that none floats free. */
static void prune_edges(struct graph *graph, double cutoff)
{
	const struct view *view = graph->totals.view;
	scoped_free bool *dropped = allocate(graph->edges.count, sizeof *dropped);
	scoped_free bool *heaviest = allocate(graph->edges.count, sizeof *heaviest);
	scoped_free bool *reached = allocate(view->nodes.count, sizeof *reached);
	for (uint32_t id = 0; id < graph->edges.count; id++) {
		const struct edge *edge = &graph->edges.items[id];
		dropped[id] = edge->caller == edge->callee || !edge->weight;
		if (dropped[id])
			continue;
		heaviest[id] = !reached[edge->callee];
		reached[edge->callee] = true;
		dropped[id] = !heaviest[id] && (double)llabs(edge->weight) < cutoff;
		graph->small_edges += dropped[id];
	}
	scoped_edge_index callees = edge_index_of(&graph->edges, view->nodes.count, CALLEES);
	for (uint32_t id = (uint32_t)graph->edges.count; id--;)
		if (!dropped[id] && !heaviest[id] && graph->edges.items[id].indirect)
			dropped[id] = joined_otherwise(graph, &callees, dropped, id);
	size_t count = 0;
	for (uint32_t id = 0; id < graph->edges.count; id++)
		if (!dropped[id])
			graph->edges.items[count++] = graph->edges.items[id];
	graph->edges.count = count;
}

void graph_init(struct graph *graph, const struct view *view, const struct graph_options *options)
{
	*graph = (struct graph){ 0 };
	totals_init(&graph->totals, view);
	totals_rank(&graph->totals, ORDER_CUMULATIVE, &graph->nodes);
	/* In a difference gains and losses cancel, so thresholds go by all that changed. */
	double percent = 0;
	for (uint32_t node = 0; node < view->nodes.count; node++)
		percent += (double)llabs(totals_self(&graph->totals, node)[view->by]) / 100;
	scoped_free bool *kept = allocate(view->nodes.count, sizeof *kept);
	size_t count = 0;
	vec_each (node, &graph->nodes) {
		int64_t size = MAX(llabs(totals_cumulative(&graph->totals, *node)[view->by]),
				   llabs(totals_self(&graph->totals, *node)[view->by]));
		kept[*node] = size && (double)size >= options->node_percent * percent;
		graph->small_nodes += size && !kept[*node];
		if (kept[*node])
			graph->nodes.items[count++] = *node;
	}
	graph->nodes.count = count;
	edges_collect(&graph->edges, view, kept);
	if (count > (size_t)options->node_limit) {
		keep_best(graph, kept, (size_t)options->node_limit);
		edges_collect(&graph->edges, view, kept);
	}
	prune_edges(graph, options->edge_percent * percent);
}

void graph_deinit(struct graph *graph)
{
	totals_deinit(&graph->totals);
	vec_deinit(&graph->nodes);
	vec_deinit(&graph->edges);
}
