/* Self and cumulative figures. A stack counts once for a node or an edge, however often it recurs. */
#pragma once

#include "profile/view.h"

enum order { ORDER_CUMULATIVE, ORDER_SELF };

struct totals {
	const struct view *view;
	int64_t *self, *cumulative; /* a row of columns for each node */
};

void totals_init(struct totals *totals, const struct view *view);
void totals_deinit(struct totals *totals);
#define scoped_totals scoped(totals_deinit) struct totals

static inline const int64_t *totals_self(const struct totals *totals, uint32_t node)
{
	return totals->self + (size_t)node * (size_t)totals->view->profile->column_count;
}

static inline const int64_t *totals_cumulative(const struct totals *totals, uint32_t node)
{
	return totals->cumulative + (size_t)node * (size_t)totals->view->profile->column_count;
}

/* The nodes that have any figure, largest first in the view's column. */
void totals_rank(const struct totals *totals, enum order order, id_vec *nodes);

/* Drops the ranked nodes that have values only in other columns than the view's. */
void totals_drop_weightless(const struct totals *totals, id_vec *ranked);

/* Figures are in the view's column. */
struct edge {
	uint32_t caller, callee;
	int64_t weight, self, samples;      /* self: where the callee is the innermost frame */
	int64_t entering, entering_samples; /* where it is the outermost call of the callee */
	bool indirect;                      /* somewhere it passes over nodes that were not kept */
};

/* Heaviest first. */
typedef VEC(struct edge) edge_vec;

/* Joins the nodes for which `kept` is true; all of them if it is NULL. */
void edges_collect(edge_vec *edges, const struct view *view, const bool *kept);

/* Each node's incoming or outgoing edges, heaviest first: ids[first[node]] up to ids[first[node + 1]]. */
struct edge_index {
	uint32_t *first, *ids;
};

enum direction { CALLERS, CALLEES };

struct edge_index edge_index_of(const edge_vec *edges, size_t node_count, enum direction direction);
void edge_index_deinit(struct edge_index *index);
#define scoped_edge_index scoped(edge_index_deinit) struct edge_index
