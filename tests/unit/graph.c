#include "unit.h"

#include "base/random.h"
#include "base/span.h"
#include "census/graph/dominators.h"
#include "census/graph/paths.h"
#include "census/native/types.h"

enum { ROUNDS = 1500, NODE_LIMIT = 24, ROOT_NAMES = 3, LOST = ROOT_NAMES };

static void make_graph(struct graph *graph, uint64_t *seed)
{
	*graph = (struct graph){ 0 };
	for (int name = 0; name <= LOST; name++)
		text_id(&graph->texts, (char[]){ (char)('a' + name), 0 });
	uint32_t count = 1 + (uint32_t)random_below(seed, NODE_LIMIT);
	for (uint32_t node = 0; node < count; node++) {
		vec_push(&graph->nodes, (struct graph_node){ .first_edge = (uint32_t)graph->edges.count });
		for (uint64_t left = random_below(seed, 4); left; left--)
			vec_push(&graph->edges, (uint32_t)random_below(seed, count));
	}
	for (uint64_t left = random_below(seed, 5); left; left--)
		vec_push(&graph->roots, (struct graph_root){ (uint32_t)random_below(seed, ROOT_NAMES),
							     (uint32_t)random_below(seed, count),
							     (uint8_t)random_below(seed, 2) });
}

/* A bit for each node that is reached without one node, and without the roots of one name. */
static uint32_t reached_without(const struct graph *graph, const struct reach *reach, uint32_t node,
				uint32_t root)
{
	uint32_t found = 0;
	for (int pass = 0; pass < NODE_LIMIT; pass++)
		for (uint32_t from = 0; from < graph->nodes.count; from++) {
			const struct reached *own = &reach->nodes[from];
			found |= (uint32_t)(own->parent == NO_ID && own->root != root) << from;
			found &= node == NO_ID ? UINT32_MAX : ~(1U << node);
			struct edge_range edges = graph_edges(graph, from);
			for (uint32_t edge = edges.first; found >> from & 1 && edge < edges.end; edge++) {
				uint32_t to = graph->edges.items[edge];
				if (to != node && reach->nodes[to].parent != NO_ID &&
				    reach->nodes[to].rank == own->rank)
					found |= 1U << to;
			}
		}
	return found;
}

/* Every dominator is on the shortest path, so the immediate one is the nearest there. */
static uint32_t dominator_by_trial(const struct graph *graph, const struct reach *reach, uint32_t node)
{
	for (uint32_t above = reach->nodes[node].parent; above != NO_ID; above = reach->nodes[above].parent)
		if (!(reached_without(graph, reach, above, NO_ID) >> node & 1))
			return above;
	return reached_without(graph, reach, NO_ID, reach->nodes[node].root) >> node & 1
		       ? HELD_BY_SEVERAL_ROOTS
		       : HELD_BY_ROOT;
}

TEST(a_node_is_lost_without_its_dominator)
{
	for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
		scoped(graph_deinit) struct graph graph;
		make_graph(&graph, &seed);
		scoped(reach_deinit) struct reach reach;
		reach_init(&reach, &graph, LOST);
		assert_int_equal(reach.order.count, graph.nodes.count);
		scoped_free uint32_t *dominators = find_dominators(&graph, &reach);
		for (uint32_t node = 0; node < graph.nodes.count; node++) {
			assert_int_equal(dominators[node], dominator_by_trial(&graph, &reach, node));
			struct edge_range edges = graph_edges(&graph, node);
			for (uint32_t edge = edges.first; edge < edges.end; edge++)
				assert_true(reach.nodes[graph.edges.items[edge]].rank <=
					    reach.nodes[node].rank);
		}
	}
}

static uint64_t bits_of(const span_vec *spans)
{
	uint64_t bits = 0;
	vec_each (span, spans)
		for (uint64_t at = span->start; at < span->end; at++)
			bits |= UINT64_C(1) << at;
	return bits;
}

static struct span random_span(uint64_t *seed, uint64_t longest)
{
	uint64_t start = random_below(seed, 64 - longest);
	return (struct span){ start, start + 1 + random_below(seed, longest) };
}

TEST(spans_act_as_sets_of_addresses)
{
	for (uint64_t round = 0, seed = 2; round < ROUNDS; round++) {
		scoped_vec span_vec spans = { 0 };
		scoped_vec span_vec inside = { 0 };
		scoped_vec span_vec outside = { 0 };
		for (uint64_t left = random_below(&seed, 8); left; left--)
			vec_push(&spans, random_span(&seed, 8));
		struct span range = random_span(&seed, 40);
		uint64_t covered = bits_of(&spans), asked = bits_of(&(span_vec){ &range, 1, 1 });
		spans_normalize(&spans);
		spans_intersect(&spans, range, &inside);
		spans_complement(&spans, range, &outside);
		assert_int_equal(bits_of(&inside), asked & covered);
		assert_int_equal(bits_of(&outside), asked & ~covered);
		assert_int_equal(spans_overlap(&spans, range), __builtin_popcountll(asked & covered));
	}
}

TEST(text_is_told_from_data)
{
	static const struct {
		char head[64];
		size_t size;
		bool is_text;
	} cases[] = {
		{ "/orders/1", 24, true },
		{ "größer als 12 € und noch etwas mehr", 56, true },
		{ "\x10\x11\x01key:000000000123", 24, true },
		{ "GET /index.html HTTP/1.1\r\nHost: example\r\nAccept: text/html, */*;", 64, true },
		{ "abcdUV", 24, false },
		{ "a name in a large record", 64, false },
		{ "\xee\xee\xee\xee\xee\xee\xee\xee", 24, false },
		{ "", 64, false },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(looks_like_text((const uint8_t *)cases[i].head, cases[i].size),
				 cases[i].is_text);
}
