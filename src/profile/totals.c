#include "profile/totals.h"

#include "profile/columns.h"

void totals_init(struct totals *totals, const struct view *view)
{
	int columns = view->profile->column_count;
	size_t stride = (size_t)columns;
	*totals = (struct totals){ view, allocate(view->nodes.count * stride, sizeof(int64_t)),
				   allocate(view->nodes.count * stride, sizeof(int64_t)) };
	scoped_free uint32_t *last_row = allocate(view->nodes.count, sizeof *last_row);
	for (uint32_t id = 0; id < view_row_count(view); id++) {
		struct row row = view_row(view, id);
		for (size_t i = 0; i < row.nodes.count; i++) {
			uint32_t node = row.nodes.items[i];
			if (last_row[node] != id + 1)
				values_add(totals->cumulative + node * stride, row.values, columns);
			last_row[node] = id + 1;
		}
		values_add(totals->self + row.nodes.items[row.nodes.count - 1] * stride, row.values, columns);
	}
}

void totals_deinit(struct totals *totals)
{
	free(totals->self);
	free(totals->cumulative);
}

struct ranking {
	const struct totals *totals;
	enum order order;
	int companion;
};

static int compare_nodes(const void *left, const void *right, void *argument)
{
	const struct ranking *ranking = argument;
	const struct totals *totals = ranking->totals;
	const struct view *view = totals->view;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int by_self =
		COMPARE(llabs(totals_self(totals, b)[view->by]), llabs(totals_self(totals, a)[view->by]));
	int order = ranking->order == ORDER_SELF ? by_self : 0;
	if (!order)
		order = COMPARE(llabs(totals_cumulative(totals, b)[view->by]),
				llabs(totals_cumulative(totals, a)[view->by]));
	/* Of equals, a caller comes before its callee. */
	if (!order)
		order = -by_self;
	if (!order && ranking->companion != NO_COLUMN)
		order = COMPARE(llabs(totals_cumulative(totals, b)[ranking->companion]),
				llabs(totals_cumulative(totals, a)[ranking->companion]));
	return order ? order : node_compare(&view->nodes.items[a], &view->nodes.items[b]);
}

void totals_rank(const struct totals *totals, enum order order, id_vec *nodes)
{
	const struct view *view = totals->view;
	nodes->count = 0;
	for (uint32_t node = 0; node < view->nodes.count; node++) {
		bool any = false;
		for (int column = 0; column < view->profile->column_count; column++)
			any |= totals_cumulative(totals, node)[column] || totals_self(totals, node)[column];
		if (any)
			vec_push(nodes, node);
	}
	struct ranking ranking = { totals, order, column_companion(view->profile, view->by) };
	if (nodes->count)
		qsort_r(nodes->items, nodes->count, sizeof *nodes->items, compare_nodes, &ranking);
}

void totals_drop_weightless(const struct totals *totals, id_vec *ranked)
{
	while (ranked->count && !totals_cumulative(totals, vec_last(ranked))[totals->view->by])
		ranked->count--;
}

static int compare_edges(const void *left, const void *right, void *argument)
{
	const struct edge *a = left, *b = right;
	const struct node *nodes = argument;
	int order = COMPARE(llabs(b->weight), llabs(a->weight));
	if (!order)
		order = node_compare(&nodes[a->caller], &nodes[b->caller]);
	return order ? order : node_compare(&nodes[a->callee], &nodes[b->callee]);
}

/* An open-addressed set of edges: this is the hottest loop of a report. */
struct edge_set {
	struct edge_slot {
		struct edge edge;
		uint32_t last_row; /* id + 1; 0 in a free slot */
	} * slots;
	size_t size, count;
	uint32_t *last_row; /* of each node */
};

static struct edge_slot *slot_for(const struct edge_set *set, uint32_t caller, uint32_t callee)
{
	for (size_t at = ((uint64_t)caller << 32 | callee) * 0x9e3779b97f4a7c15U >> 32;; at++) {
		struct edge_slot *slot = &set->slots[at & (set->size - 1)];
		if (!slot->last_row || (slot->edge.caller == caller && slot->edge.callee == callee))
			return slot;
	}
}

static void make_room(struct edge_set *set)
{
	if (2 * set->count < set->size)
		return;
	struct edge_set old = *set;
	set->size = MAX(2 * old.size, 256);
	set->slots = allocate(set->size, sizeof *set->slots);
	for (size_t i = 0; i < old.size; i++)
		if (old.slots[i].last_row)
			*slot_for(set, old.slots[i].edge.caller, old.slots[i].edge.callee) = old.slots[i];
	free(old.slots);
}

static void add_row(struct edge_set *set, const struct view *view, uint32_t id, const bool *kept, int samples)
{
	struct row row = view_row(view, id);
	int64_t weight = row.values[view->by];
	int64_t count = samples == NO_COLUMN ? 1 : row.values[samples];
	size_t previous = SIZE_MAX;
	for (size_t i = 0; weight && i < row.nodes.count; i++) {
		if (kept && !kept[row.nodes.items[i]])
			continue;
		if (previous != SIZE_MAX) {
			make_room(set);
			struct edge_slot *slot = slot_for(set, row.nodes.items[previous], row.nodes.items[i]);
			struct edge *edge = &slot->edge;
			set->count += !slot->last_row;
			edge->caller = row.nodes.items[previous];
			edge->callee = row.nodes.items[i];
			edge->indirect |= previous + 1 != i;
			edge->self += i + 1 == row.nodes.count ? weight : 0;
			if (slot->last_row != id + 1) {
				edge->weight += weight;
				edge->samples += count;
			}
			if (set->last_row[row.nodes.items[i]] != id + 1) {
				edge->entering += weight;
				edge->entering_samples += count;
			}
			slot->last_row = id + 1;
		}
		set->last_row[row.nodes.items[i]] = id + 1;
		previous = i;
	}
}

void edges_collect(edge_vec *edges, const struct view *view, const bool *kept)
{
	scoped_free uint32_t *last_row = allocate(view->nodes.count, sizeof *last_row);
	struct edge_set set = { .last_row = last_row };
	int samples = profile_find_column(view->profile, COLUMN_SAMPLES);
	for (uint32_t id = 0; id < view_row_count(view); id++)
		add_row(&set, view, id, kept, samples);
	edges->count = 0;
	for (size_t i = 0; i < set.size; i++)
		if (set.slots[i].last_row)
			vec_push(edges, set.slots[i].edge);
	free(set.slots);
	if (edges->count)
		qsort_r(edges->items, edges->count, sizeof *edges->items, compare_edges, view->nodes.items);
}

struct edge_index edge_index_of(const edge_vec *edges, size_t node_count, enum direction direction)
{
	struct edge_index index = { allocate(node_count + 2, sizeof(uint32_t)),
				    allocate(edges->count, sizeof(uint32_t)) };
	vec_each (edge, edges)
		index.first[(direction == CALLERS ? edge->callee : edge->caller) + 2]++;
	for (size_t node = 2; node < node_count + 2; node++)
		index.first[node] += index.first[node - 1];
	vec_each (edge, edges)
		index.ids[index.first[(direction == CALLERS ? edge->callee : edge->caller) + 1]++] =
			(uint32_t)(edge - edges->items);
	return index;
}

void edge_index_deinit(struct edge_index *index)
{
	free(index->first);
	free(index->ids);
}
