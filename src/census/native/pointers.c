#include "census/native/pointers.h"

enum { WORD = sizeof(uint64_t) };

static uint64_t end_of(const struct graph_node *node)
{
	return node->address + node->bytes;
}

/*
 * A pointer just past a block's end counts where it can mean no other block: glibc's sizes are an odd number
 * of words, and the next word is a header.
 */
static uint64_t limit_of(const struct graph_node *node)
{
	return end_of(node) + (node->bytes > WORD && node->bytes / WORD % 2);
}

/* Each slot has the first node that begins in its stretch or after it. One more ends the cluster. */
static void add_cluster(struct pointer_finder *finder, uint32_t first, uint32_t end)
{
	const struct graph_node *nodes = finder->graph->nodes.items;
	struct block_cluster cluster = { nodes[first].address, limit_of(&nodes[end - 1]), finder->slots.count,
					 0 };
	while ((cluster.end - cluster.start) >> cluster.slot_bits > end - first)
		cluster.slot_bits++;
	uint32_t node = first;
	for (uint64_t slot = 0; slot <= ((cluster.end - cluster.start) >> cluster.slot_bits) + 1; slot++) {
		while (node < end && (nodes[node].address - cluster.start) >> cluster.slot_bits < slot)
			node++;
		vec_push(&finder->slots, node);
	}
	vec_push(&finder->clusters, cluster);
}

static bool is_in_order(const struct graph *graph)
{
	for (size_t i = 1; i < graph->nodes.count; i++)
		if (graph->nodes.items[i].address < graph->nodes.items[i - 1].address)
			return false;
	return true;
}

void pointer_finder_init(struct pointer_finder *finder, struct graph *graph, struct bulk *bulk,
			 bool is_thorough)
{
	enum { CLUSTER_GAP_BYTES = 64 << 20 };
	*finder = (struct pointer_finder){ graph, bulk, .is_thorough = is_thorough };
	if (!is_in_order(graph))
		vec_sort(&graph->nodes, compare_leading_words);
	const struct graph_node *nodes = graph->nodes.items;
	uint32_t count = (uint32_t)graph->nodes.count;
	for (uint32_t first = 0, end = 1; end <= count; end++)
		if (end == count || nodes[end].address - nodes[end - 1].address > CLUSTER_GAP_BYTES) {
			add_cluster(finder, first, end);
			first = end;
		}
	if (count)
		finder->all = (struct span){ nodes[0].address, limit_of(&nodes[count - 1]) };
}

void pointer_finder_deinit(struct pointer_finder *finder)
{
	vec_deinit(&finder->clusters);
	vec_deinit(&finder->slots);
}

static const uint32_t *slot_of(const struct pointer_finder *finder, uint64_t address)
{
	const struct block_cluster *cluster = vec_find_range(&finder->clusters, address);
	return cluster ? &finder->slots.items[cluster->first_slot +
					      ((address - cluster->start) >> cluster->slot_bits)]
		       : NULL;
}

static uint32_t node_in_slot(const struct pointer_finder *finder, const uint32_t *slot, uint64_t address)
{
	const struct graph_node *nodes = finder->graph->nodes.items;
	uint32_t node = slot[0] +
			(uint32_t)count_at_most(nodes + slot[0], slot[1] - slot[0], sizeof *nodes, address) -
			1;
	return address < limit_of(&nodes[node]) ? node : NO_ID;
}

uint32_t pointer_target(const struct pointer_finder *finder, uint64_t address)
{
	const uint32_t *slot = slot_of(finder, address);
	return slot ? node_in_slot(finder, slot, address) : NO_ID;
}

static inline void try_address(const struct pointer_finder *finder, uint64_t place, uint64_t address,
			       struct pointer_visitor *visitor)
{
	if (address - finder->all.start < span_size(finder->all))
		visitor->visit(visitor, place, address);
}

void pointers_in_word(const struct pointer_finder *finder, uint64_t place, uint64_t word,
		      struct pointer_visitor *visitor)
{
	try_address(finder, place, finder->is_thorough ? word % (UINT64_C(1) << ADDRESS_BITS) : word,
		    visitor);
	if (visitor->header_bytes)
		try_address(finder, place, word + visitor->header_bytes, visitor);
}

void pointers_in_bytes(const struct pointer_finder *finder, uint64_t place, struct bytes bytes,
		       struct pointer_visitor *visitor)
{
	for (size_t at = (WORD - place % WORD) % WORD; at + WORD <= bytes.size; at += WORD)
		if (word_at(bytes.at + at))
			pointers_in_word(finder, place + at, word_at(bytes.at + at), visitor);
	struct span all = finder->all;
	for (size_t at = 0; finder->is_thorough && at + WORD <= bytes.size; at++)
		if (word_at(bytes.at + at) - all.start < span_size(all) && (place + at) % WORD)
			try_address(finder, place + at, word_at(bytes.at + at), visitor);
}

void pointers_in_span(const struct pointer_finder *finder, struct span span, struct pointer_visitor *visitor)
{
	while (span.start < span.end && span_size(span) >= WORD) {
		struct bytes bytes = bulk_view(finder->bulk, span.start, WORD);
		bytes.size = MIN(bytes.size, span_size(span));
		if (bytes.size >= WORD) {
			pointers_in_bytes(finder, span.start, bytes, visitor);
			span.start += bytes.size - (WORD - 1);
			continue;
		}
		uint64_t page = round_up(span.start + 1, MIN_PAGE_BYTES);
		const struct span *next = spans_from(&finder->bulk->committed, page);
		span.start = next ? MAX(next->start, page) : span.end;
	}
}

enum { BATCH = 64 };

/* Each lookup misses the CPU's cache twice, so they are made in batches, whose misses overlap. */
struct linker {
	struct pointer_visitor visitor;
	const struct pointer_finder *finder;
	uint32_t from, linked; /* the nodes before the second have their first_edge */
	size_t count;
	struct {
		uint64_t address;
		const uint32_t *slot;
		uint32_t from;
	} batch[BATCH];
};

static void begin_edges(struct linker *linker, uint32_t end)
{
	struct graph *graph = linker->finder->graph;
	for (; linker->linked < end; linker->linked++)
		graph->nodes.items[linker->linked].first_edge = (uint32_t)graph->edges.count;
}

static void link_batch(struct linker *linker)
{
	struct graph *graph = linker->finder->graph;
	for (size_t i = 0; i < linker->count; i++) {
		__builtin_prefetch(&graph->nodes.items[linker->batch[i].slot[0]]);
		__builtin_prefetch(&graph->nodes.items[linker->batch[i].slot[1] - 1]);
	}
	for (size_t i = 0; i < linker->count; i++) {
		uint32_t from = linker->batch[i].from,
			 to = node_in_slot(linker->finder, linker->batch[i].slot, linker->batch[i].address);
		begin_edges(linker, from + 1);
		bool repeats = graph->edges.count > graph->nodes.items[from].first_edge &&
			       vec_last(&graph->edges) == to;
		if (to != NO_ID && to != from && !repeats)
			vec_push(&graph->edges, to);
	}
	linker->count = 0;
}

static void add_to_batch(struct pointer_visitor *visitor, uint64_t place, uint64_t address)
{
	(void)place;
	struct linker *linker = (struct linker *)visitor;
	const uint32_t *slot = slot_of(linker->finder, address);
	if (!slot)
		return;
	__builtin_prefetch(slot);
	linker->batch[linker->count++] = (__typeof__(*linker->batch)){ address, slot, linker->from };
	if (linker->count == BATCH)
		link_batch(linker);
}

bool pointers_link_blocks(const struct pointer_finder *finder, struct census_job *job, struct error *err)
{
	enum { STEP_BYTES = 16 << 20 };
	struct graph *graph = finder->graph;
	struct linker linker = { { .visit = add_to_batch }, .finder = finder };
	for (uint64_t unchecked = 0; linker.from < graph->nodes.count; linker.from++) {
		const struct graph_node *node = &graph->nodes.items[linker.from];
		for (uint64_t at = node->address; at < end_of(node); at += STEP_BYTES) {
			struct span part = { at, MIN(end_of(node), at + STEP_BYTES + WORD - 1) };
			pointers_in_span(finder, part, &linker.visitor);
			unchecked += span_size(part);
			if (unchecked < STEP_BYTES)
				continue;
			unchecked = 0;
			if (!census_job_may_go_on(job, "following pointers",
						  (double)linker.from / (double)graph->nodes.count,
						  graph_bytes(graph), err))
				return false;
		}
	}
	link_batch(&linker);
	begin_edges(&linker, linker.from);
	return census_job_may_go_on(job, "following pointers", 1, graph_bytes(graph), err);
}
