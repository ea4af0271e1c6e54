/* Lengauer and Tarjan's algorithm with path compression. Nothing recurses, since a list may be millions long.
 */
#include "census/graph/dominators.h"

enum { PREFETCH_DISTANCE = 16 };

/* All that the search needs of a node, in one place, since each visit is a miss in the CPU's cache. */
struct visit {
	uint32_t number; /* in depth-first order, from 1; 0 until then */
	uint32_t next_edge, end_edge;
	uint8_t rank;
	bool is_rooted;
};

/* A vertex is a node, the name of a root, or the one above all those. All fields but the first are numbers.
 */
struct vertex {
	uint32_t node; /* or HELD_BY_ROOT or HELD_BY_SEVERAL_ROOTS */
	uint32_t parent, dominator;
	uint32_t bucket, next_in_bucket;
};

/* The forest of the vertices that are done. */
struct link {
	uint32_t ancestor, best;
	uint32_t least; /* the semidominator of `best` */
	uint32_t semidominator;
};

struct flow {
	const struct graph *graph;
	struct visit *visits; /* by node */
	uint32_t count;       /* of numbers, with 0 */
	struct vertex *vertices;
	struct link *links;
	uint32_t *first_source, *sources; /* by number: of the edges that come from a higher one */
};

static bool edge_counts(const struct visit *from, const struct visit *to)
{
	return !to->is_rooted && to->rank == from->rank;
}

static uint32_t add_vertex(struct flow *flow, uint32_t node, uint32_t parent)
{
	flow->vertices[flow->count] = (struct vertex){ node, .parent = parent };
	flow->links[flow->count].semidominator = parent;
	return flow->count++;
}

static void number_from(struct flow *flow, uint32_t start, uint32_t root)
{
	for (uint32_t at = flow->visits[start].number = add_vertex(flow, start, root); at != root;) {
		struct visit *from = &flow->visits[flow->vertices[at].node];
		if (from->next_edge == from->end_edge) {
			at = flow->vertices[at].parent;
			continue;
		}
		const uint32_t *edge = &flow->graph->edges.items[from->next_edge++];
		if (from->next_edge < from->end_edge)
			__builtin_prefetch(&flow->visits[edge[1]]);
		struct visit *to = &flow->visits[*edge];
		if (!to->number && edge_counts(from, to))
			at = to->number = add_vertex(flow, *edge, at);
	}
}

static void number_all(struct flow *flow, const struct reach *reach)
{
	scoped_vec word_vec starts = { 0 };
	for (uint32_t node = 0; node < flow->graph->nodes.count; node++) {
		const struct reached *reached = &reach->nodes[node];
		struct edge_range edges = graph_edges(flow->graph, node);
		flow->visits[node] =
			(struct visit){ 0, edges.first, edges.end, reached->rank, reached->parent == NO_ID };
		if (reached->parent == NO_ID)
			vec_push(&starts, (uint64_t)reached->root << 32 | node);
	}
	/* A depth-first search finishes one root before it begins the next. */
	vec_sort(&starts, compare_leading_words);
	uint32_t top = add_vertex(flow, HELD_BY_SEVERAL_ROOTS, 0), root = 0;
	vec_each (start, &starts) {
		if (!root || start[-1] >> 32 != *start >> 32)
			root = add_vertex(flow, HELD_BY_ROOT, top);
		number_from(flow, (uint32_t)*start, root);
	}
}

/* An edge from a lower number gives a semidominator at once. The others are counted, and then filed. */
static void sort_edges(struct flow *flow, bool is_filing)
{
	const struct graph *graph = flow->graph;
	for (uint32_t node = 0; node < graph->nodes.count; node++) {
		const struct visit *from = &flow->visits[node];
		for (uint32_t edge = graph->nodes.items[node].first_edge; edge < from->end_edge; edge++) {
			if (edge + PREFETCH_DISTANCE < graph->edges.count)
				__builtin_prefetch(
					&flow->visits[graph->edges.items[edge + PREFETCH_DISTANCE]]);
			const struct visit *to = &flow->visits[graph->edges.items[edge]];
			if (!edge_counts(from, to))
				continue;
			uint32_t *semidominator = &flow->links[to->number].semidominator;
			if (from->number > to->number && is_filing)
				flow->sources[flow->first_source[to->number + 1]++] = from->number;
			else if (from->number > to->number)
				flow->first_source[to->number + 2]++;
			else if (!is_filing)
				*semidominator = MIN(*semidominator, from->number);
		}
	}
}

static void list_sources(struct flow *flow)
{
	uint32_t *first = flow->first_source = allocate_large(flow->count + 2, sizeof *first);
	sort_edges(flow, false);
	for (uint32_t at = 0; at < flow->count; at++)
		first[at + 2] += first[at + 1];
	flow->sources = allocate_large(first[flow->count + 1], sizeof *flow->sources);
	sort_edges(flow, true);
}

/* Afterwards `best` is the one with the least semidominator, of `at` and its ancestors but the last. */
static const struct link *compress(struct link *links, uint32_t at, id_vec *path)
{
	for (uint32_t each = at; links[links[each].ancestor].ancestor; each = links[each].ancestor)
		vec_push(path, each);
	while (path->count) {
		struct link *each = &links[path->items[--path->count]], *above = &links[each->ancestor];
		if (above->least < each->least) {
			each->best = above->best;
			each->least = above->least;
		}
		each->ancestor = above->ancestor;
	}
	return &links[at];
}

static void solve(struct flow *flow)
{
	scoped_vec id_vec path = { 0 };
	struct vertex *vertices = flow->vertices;
	struct link *links = flow->links;
	for (uint32_t at = flow->count - 1; at > 1; at--) {
		uint32_t parent = vertices[at].parent, least = links[at].semidominator;
		for (uint32_t i = flow->first_source[at]; i < flow->first_source[at + 1]; i++) {
			__builtin_prefetch(&links[flow->sources[i - MIN(i, PREFETCH_DISTANCE)]]);
			const struct link *source = compress(links, flow->sources[i], &path);
			least = MIN(least, source->least);
		}
		links[at] = (struct link){ parent, at, least, least };
		vertices[at].next_in_bucket = vertices[least].bucket;
		vertices[least].bucket = at;
		for (uint32_t each = vertices[parent].bucket; each; each = vertices[each].next_in_bucket) {
			const struct link *link = compress(links, each, &path);
			vertices[each].dominator = link->least < link->semidominator ? link->best : parent;
		}
		vertices[parent].bucket = 0;
	}
	for (uint32_t at = 2; at < flow->count; at++)
		if (vertices[at].dominator != links[at].semidominator)
			vertices[at].dominator = vertices[vertices[at].dominator].dominator;
}

uint32_t *find_dominators(const struct graph *graph, const struct reach *reach)
{
	size_t nodes = graph->nodes.count, most = nodes + table_count(&graph->texts) + 2;
	struct flow flow = { graph, allocate_large(nodes, sizeof *flow.visits), 1,
			     allocate_large(most, sizeof *flow.vertices),
			     .links = allocate_large(most, sizeof *flow.links) };
	number_all(&flow, reach);
	list_sources(&flow);
	free(flow.visits);
	solve(&flow);
	uint32_t *dominators = allocate_large(nodes, sizeof *dominators);
	for (uint32_t at = 2; at < flow.count; at++)
		if (flow.vertices[at].node != HELD_BY_ROOT)
			dominators[flow.vertices[at].node] = flow.vertices[flow.vertices[at].dominator].node;
	free(flow.vertices);
	free(flow.links);
	free(flow.first_source);
	free(flow.sources);
	return dominators;
}
