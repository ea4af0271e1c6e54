/* Lengauer and Tarjan's algorithm with path compression. Nothing recurses, since a list may be millions long.
 */
#include "census/graph/dominators.h"

/* The vertices are the nodes, then one for each name that a root may have, and last one above all those. */
struct flow {
	const struct graph *graph;
	const struct reach *reach;
	uint32_t node_count, top;
	uint32_t *first_source, *sources; /* of the edges into each vertex */
	uint32_t *number;                 /* in depth-first order, from 1; 0 until then */
	id_vec vertex, parent;            /* by number */
};

/* All by number. */
struct candidate {
	uint32_t semidominator, dominator;
	uint32_t ancestor, best; /* in the forest of those that are done */
	uint32_t bucket, next_in_bucket;
};

static bool edge_counts(const struct flow *flow, uint32_t from, uint32_t to)
{
	const struct reached *nodes = flow->reach->nodes;
	return nodes[to].parent != NO_ID && nodes[to].rank == nodes[from].rank;
}

static void list_sources(struct flow *flow)
{
	const struct graph *graph = flow->graph;
	uint32_t *first = flow->first_source = allocate(flow->node_count + 2, sizeof *first);
	for (int filling = 0; filling < 2; filling++) {
		for (uint32_t from = 0; from < flow->node_count; from++) {
			struct edge_range edges = graph_edges(graph, from);
			for (uint32_t edge = edges.first; edge < edges.end; edge++) {
				uint32_t to = graph->edges.items[edge];
				if (!edge_counts(flow, from, to))
					continue;
				if (filling)
					flow->sources[first[to + 1]++] = from;
				else
					first[to + 2]++;
			}
		}
		for (uint32_t node = 0; !filling && node < flow->node_count; node++)
			first[node + 2] += first[node + 1];
		if (!filling)
			flow->sources = allocate(first[flow->node_count + 1], sizeof *flow->sources);
	}
}

static uint32_t give_number(struct flow *flow, uint32_t vertex, uint32_t parent)
{
	vec_push(&flow->parent, parent);
	vec_push(&flow->vertex, vertex);
	return flow->number[vertex] = (uint32_t)flow->vertex.count - 1;
}

static void number_from(struct flow *flow, uint32_t start, uint32_t parent, id_vec *next_edges)
{
	uint32_t at = give_number(flow, start, parent);
	vec_push(next_edges, graph_edges(flow->graph, start).first);
	while (next_edges->count) {
		uint32_t from = flow->vertex.items[at];
		if (vec_last(next_edges) == graph_edges(flow->graph, from).end) {
			next_edges->count--;
			at = flow->parent.items[at];
			continue;
		}
		uint32_t to = flow->graph->edges.items[vec_last(next_edges)++];
		if (flow->number[to] || !edge_counts(flow, from, to))
			continue;
		at = give_number(flow, to, at);
		vec_push(next_edges, graph_edges(flow->graph, to).first);
	}
}

static void number_all(struct flow *flow)
{
	scoped_vec word_vec starts = { 0 };
	for (uint32_t node = 0; node < flow->node_count; node++)
		if (flow->reach->nodes[node].parent == NO_ID)
			vec_push(&starts, (uint64_t)flow->reach->nodes[node].root << 32 | node);
	/* A depth-first search finishes one root before it begins the next. */
	vec_sort(&starts, compare_leading_words);
	vec_extend(&flow->vertex, 1);
	vec_extend(&flow->parent, 1);
	uint32_t top = give_number(flow, flow->top, 0);
	scoped_vec id_vec next_edges = { 0 };
	vec_each (start, &starts) {
		uint32_t root = flow->node_count + (uint32_t)(*start >> 32);
		if (!flow->number[root])
			give_number(flow, root, top);
		number_from(flow, (uint32_t)*start, flow->number[root], &next_edges);
	}
}

/* Of `at` and its ancestors but the last, the one with the least semidominator. */
static uint32_t evaluate(struct candidate *all, uint32_t at, id_vec *path)
{
	for (uint32_t each = at; all[all[each].ancestor].ancestor; each = all[each].ancestor)
		vec_push(path, each);
	while (path->count) {
		struct candidate *each = &all[path->items[--path->count]], *above = &all[each->ancestor];
		if (all[above->best].semidominator < all[each->best].semidominator)
			each->best = above->best;
		each->ancestor = above->ancestor;
	}
	return all[at].best;
}

static void solve(const struct flow *flow, struct candidate *all)
{
	scoped_vec id_vec path = { 0 };
	uint32_t count = (uint32_t)flow->vertex.count;
	for (uint32_t at = 1; at < count; at++)
		all[at].semidominator = all[at].best = at;
	for (uint32_t at = count - 1; at > 1; at--) {
		uint32_t vertex = flow->vertex.items[at], parent = flow->parent.items[at], least = parent;
		for (uint32_t i = vertex < flow->node_count ? flow->first_source[vertex] : 0;
		     vertex < flow->node_count && i < flow->first_source[vertex + 1]; i++) {
			uint32_t best = evaluate(all, flow->number[flow->sources[i]], &path);
			least = MIN(least, all[best].semidominator);
		}
		all[at].semidominator = least;
		all[at].next_in_bucket = all[least].bucket;
		all[least].bucket = at;
		all[at].ancestor = parent;
		for (uint32_t each = all[parent].bucket; each; each = all[each].next_in_bucket) {
			uint32_t best = evaluate(all, each, &path);
			all[each].dominator =
				all[best].semidominator < all[each].semidominator ? best : parent;
		}
		all[parent].bucket = 0;
	}
	for (uint32_t at = 2; at < count; at++)
		if (all[at].dominator != all[at].semidominator)
			all[at].dominator = all[all[at].dominator].dominator;
}

uint32_t *find_dominators(const struct graph *graph, const struct reach *reach)
{
	uint32_t count = (uint32_t)graph->nodes.count;
	struct flow flow = { graph, reach, count, .top = count + table_count(&graph->texts) };
	flow.number = allocate(flow.top + 1, sizeof *flow.number);
	list_sources(&flow);
	number_all(&flow);
	scoped_free struct candidate *all = allocate(flow.vertex.count, sizeof *all);
	solve(&flow, all);
	uint32_t *dominators = flow.number;
	for (uint32_t node = 0; node < count; node++) {
		uint32_t vertex = flow.vertex.items[all[flow.number[node]].dominator];
		dominators[node] = vertex < count       ? vertex
				   : vertex == flow.top ? HELD_BY_SEVERAL_ROOTS
							: HELD_BY_ROOT;
	}
	free(flow.first_source);
	free(flow.sources);
	vec_deinit(&flow.vertex);
	vec_deinit(&flow.parent);
	return dominators;
}
