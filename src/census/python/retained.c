#include "census/python/retained.h"

#include "census/graph/answer.h"
#include "census/graph/paths.h"
#include "census/python/named_roots.h"
#include "census/python/steps.h"

enum { CHECK_EVERY = 1 << 14 };

struct builder {
	struct root_visitor visitor;
	struct census *census;
	struct graph graph;
	struct steps steps;
	id_vec slots;     /* a hash table by address of each node + 1; a struct table would take five times as
			     much */
	byte_vec expands; /* by node */
	size_t expanded;
	uint32_t root;
	uint8_t rank;
	const struct python_type *holder; /* whose referents are being visited; NULL for a root */
	int64_t total;
};

static uint32_t *slot_of(const struct builder *builder, uint64_t address)
{
	/* Neighbours get slots that are close, which spares the CPU's cache. */
	size_t mask = builder->slots.count - 1;
	size_t at = (size_t)((address >> 10) * UINT64_C(0x9e3779b97f4a7c15) >> 32) + (address >> 4 & 63);
	for (size_t step = 1;; at += step++) {
		uint32_t *slot = &builder->slots.items[at & mask];
		if (!*slot || builder->graph.nodes.items[*slot - 1].address == address)
			return slot;
	}
}

static void grow_slots(struct builder *builder)
{
	size_t count = MAX(2 * builder->slots.count, 1024);
	builder->slots.count = 0;
	vec_extend(&builder->slots, count);
	for (uint32_t node = 0; node < builder->graph.nodes.count; node++)
		*slot_of(builder, builder->graph.nodes.items[node].address) = node + 1;
}

static bool add_node(struct builder *builder, uint64_t address, struct link link)
{
	struct types *types = &builder->census->types;
	struct python_type *type = mark_object(builder->census, address);
	struct extent extent;
	if (!type || !census_measure(builder->census, type, address, 0, &extent))
		return false;
	struct python_type *listed = types_listed(types, type, address);
	listed->count--;
	listed->bytes -= (int64_t)extent.bytes;
	vec_push(&builder->graph.nodes,
		 (struct graph_node){ address, extent.bytes,
				      .type = text_id(&builder->graph.texts, listed->name) });
	vec_push(&builder->expands, has_own_referents(type, link));
	return true;
}

static void visit(struct referent_visitor *visitor, uint64_t address, struct link link)
{
	struct builder *builder = (struct builder *)visitor;
	struct graph *graph = &builder->graph;
	if (2 * graph->nodes.count >= builder->slots.count)
		grow_slots(builder);
	uint32_t *slot = slot_of(builder, address);
	bool is_new = !*slot;
	if (is_new && !add_node(builder, address, link))
		return;
	if (is_new)
		*slot = (uint32_t)graph->nodes.count;
	if (builder->holder) {
		vec_push(&graph->edges, *slot - 1);
		vec_push(&graph->edge_names,
			 is_new ? steps_name(&builder->steps, builder->holder, link) : NO_ID);
	} else if (is_new) {
		vec_push(&graph->roots, (struct graph_root){ builder->root, *slot - 1, builder->rank });
	}
}

static void begin_root(struct root_visitor *visitor, const char *name)
{
	struct builder *builder = (struct builder *)visitor;
	builder->holder = NULL;
	builder->root = text_id(&builder->graph.texts, name);
}

static bool may_go_on(struct builder *builder, struct error *err)
{
	return census_may_go_on(builder->census, "following references",
				(double)builder->expanded / (double)builder->total,
				graph_bytes(&builder->graph), err);
}

static bool expand(struct root_visitor *visitor, struct error *err)
{
	struct builder *builder = (struct builder *)visitor;
	struct types *types = &builder->census->types;
	for (; builder->expanded < builder->graph.nodes.count; builder->expanded++) {
		if (builder->expanded % CHECK_EVERY == 0 && !may_go_on(builder, err))
			return false;
		struct graph_node *node = &builder->graph.nodes.items[builder->expanded];
		node->first_edge = (uint32_t)builder->graph.edges.count;
		struct python_type *type = builder->expands.items[builder->expanded]
						   ? types_of_object(types, node->address)
						   : NULL;
		if (!type)
			continue;
		builder->holder = types_listed(types, type, node->address);
		visit_referents(builder->census, type, node->address, &visitor->referents);
	}
	builder->rank++;
	return may_go_on(builder, err);
}

bool find_retained(struct census *census, struct error *err)
{
	struct builder builder = { { { visit }, begin_root, expand }, .census = census };
	for (uint32_t id = 0; id < table_count(&census->types.known); id++)
		builder.total += ((const struct python_type *)table_value(&census->types.known, id))->count;
	steps_init(&builder.steps, &census->memory.reader, &builder.graph.texts);
	bool built = visit_named_roots(census, &builder.visitor, err);
	steps_deinit(&builder.steps);
	vec_deinit(&builder.slots);
	vec_deinit(&builder.expands);
	if (built) {
		scoped(reach_deinit) struct reach reach;
		reach_init(&reach, &builder.graph, text_id(&builder.graph.texts, FRAME_UNREACHABLE));
		graph_answer(&builder.graph, &reach, census->job);
	}
	graph_deinit(&builder.graph);
	return built;
}
