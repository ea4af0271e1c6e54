#include "profile/chains.h"

#include "base/text.h"

enum { LEAST_FOLDED = 2, OWN_ROWS_KEPT = 3 };

/* In a real capture a few samples land in nearly every frame, so exact equality would fold little. */
#define SELF_SHARE_LIMIT 0.01
#define LEAST_SHARE_OF_HEAD 0.9

/* Where a node is in the heaviest stack that has it. */
struct position {
	int64_t weight;
	uint32_t row, depth;
};

struct finder {
	const struct totals *totals;
	const struct position *positions; /* by node */
};

static struct position *positions_of(const struct view *view)
{
	struct position *positions = allocate(view->nodes.count, sizeof *positions);
	for (uint32_t id = 0; id < view_row_count(view); id++) {
		struct row row = view_row(view, id);
		for (uint32_t depth = 0; depth < row.nodes.count; depth++)
			if (row.values[view->by] > positions[row.nodes.items[depth]].weight)
				positions[row.nodes.items[depth]] =
					(struct position){ row.values[view->by], id, depth };
	}
	return positions;
}

static int64_t cumulative(const struct finder *finder, uint32_t node)
{
	return totals_cumulative(finder->totals, node)[finder->totals->view->by];
}

static int compare_nodes(const void *left, const void *right, void *argument)
{
	const struct finder *finder = argument;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = COMPARE(cumulative(finder, b), cumulative(finder, a));
	if (!order)
		order = COMPARE(finder->positions[a].row, finder->positions[b].row);
	return order ? order : COMPARE(finder->positions[a].depth, finder->positions[b].depth);
}

/* This decides only where a chain is broken, so a wrong answer costs or saves a row. */
static bool is_installed(const struct node *node)
{
	static const char *const places[] = { "/site-packages/", "/dist-packages/", "/lib/python",
					      "/lib64/python",   "<frozen ",        "/include/c++/",
					      "/usr/include/",   "/rustc/",         "/.cargo/",
					      "/pkg/mod/",       "/node_modules/" };
	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (strstr(node->file, places[i]))
			return true;
	return node->kind == NODE_LIBRARY;
}

/* As in folded stacks, where nothing tells the user's code from the rest. */
static bool has_no_origin(const struct node *node)
{
	return !*node->file && !*node->module;
}

static bool continues(const struct finder *finder, uint32_t head, uint32_t node)
{
	const struct view *view = finder->totals->view;
	const struct node *nodes = view->nodes.items;
	double total = (double)cumulative(finder, node);
	if (total <= 0 || total < LEAST_SHARE_OF_HEAD * (double)cumulative(finder, head) ||
	    (double)totals_self(finder->totals, node)[view->by] > SELF_SHARE_LIMIT * total ||
	    nodes[node].kind == NODE_MARKER || has_no_origin(&nodes[node]) ||
	    is_installed(&nodes[node]) != is_installed(&nodes[head]))
		return false;
	struct position position = finder->positions[node];
	struct id_list stack = view_row(view, position.row).nodes;
	for (uint32_t depth = 0; depth < position.depth; depth++)
		if (stack.items[depth] == head)
			return true;
	return false;
}

size_t *chains_find(const struct totals *totals, id_vec *ranked)
{
	const struct view *view = totals->view;
	size_t *folded = allocate(ranked->count, sizeof *folded);
	if (!ranked->count)
		return folded;
	scoped_free struct position *positions = positions_of(view);
	struct finder finder = { totals, positions };
	qsort_r(ranked->items, ranked->count, sizeof *ranked->items, compare_nodes, &finder);
	for (size_t head = 0, end; head < ranked->count; head = end) {
		for (end = head + 1;
		     end < ranked->count && continues(&finder, ranked->items[head], ranked->items[end]);)
			end++;
		/* Of the user's own chain, the innermost calls tell what it is doing. */
		size_t kept = 1 + (is_installed(&view->nodes.items[ranked->items[head]]) ? 0 : OWN_ROWS_KEPT);
		if (end - head >= kept + LEAST_FOLDED)
			folded[head] = end - head - kept;
	}
	return folded;
}
