/* The call tree as text: from the roots down, or from where the time is spent up. */
#include "formats/format.h"
#include "formats/summary.h"
#include "profile/columns.h"

enum { DEPTH_LIMIT = 2048 };

struct tree {
	const struct view *view;
	FILE *out;
	bool inverted;
	double cutoff;
	int lines_left;
	size_t depth;
	byte_vec margin;
};

/* The rows that share a path, and the node that it ends in. */
struct branch {
	uint32_t *rows;
	size_t count;
	uint32_t node;
	int64_t weight, self;
	int64_t gains; /* of the rows that are positive */
};

typedef VEC(struct branch) branch_vec;

static uint32_t node_at(const struct tree *tree, uint32_t row, size_t depth)
{
	struct id_list nodes = view_row(tree->view, row).nodes;
	return depth >= nodes.count ? NO_ID : nodes.items[tree->inverted ? nodes.count - 1 - depth : depth];
}

static int compare_rows(const void *left, const void *right, void *argument)
{
	const struct tree *tree = argument;
	return COMPARE(node_at(tree, *(const uint32_t *)left, tree->depth),
		       node_at(tree, *(const uint32_t *)right, tree->depth));
}

static int compare_branches(const void *left, const void *right, void *nodes)
{
	const struct branch *a = left, *b = right;
	int order = COMPARE(llabs(b->weight), llabs(a->weight));
	return order ? order : node_compare((struct node *)nodes + a->node, (struct node *)nodes + b->node);
}

static void put_line(struct tree *tree, const struct branch *branch, const char *joint)
{
	const struct view *view = tree->view;
	fprintf(tree->out, "%9s %6s  ", view_quantity(view, view->by, branch->weight).text,
		view_share(view, view->by, branch->weight).text);
	if (!tree->inverted)
		fprintf(tree->out, "%6s  ",
			branch->self ? view_share(view, view->by, branch->self).text : ".");
	fprintf(tree->out, "%.*s%s%s\n", (int)tree->margin.count, (const char *)tree->margin.items, joint,
		view->nodes.items[branch->node].name);
}

static bool is_large(const struct tree *tree, int64_t weight)
{
	return weight && (double)llabs(weight) >= tree->cutoff;
}

static bool is_shown(struct tree *tree, const struct branch *branch, size_t depth);

static branch_vec shown_branches(struct tree *tree, uint32_t *rows, size_t count, size_t depth)
{
	branch_vec branches = { 0 };
	tree->depth = depth;
	qsort_r(rows, count, sizeof *rows, compare_rows, tree);
	for (size_t at = 0; at < count && depth < DEPTH_LIMIT;) {
		struct branch branch = { .rows = rows + at, .node = node_at(tree, rows[at], depth) };
		for (; at < count && node_at(tree, rows[at], depth) == branch.node; at++, branch.count++) {
			int64_t weight = view_row(tree->view, rows[at]).values[tree->view->by];
			branch.weight += weight;
			branch.gains += MAX(weight, 0);
			branch.self += node_at(tree, rows[at], depth + 1) == NO_ID ? weight : 0;
		}
		if (branch.node != NO_ID && is_shown(tree, &branch, depth))
			vec_push(&branches, branch);
	}
	return branches;
}

/* In a difference gains and losses cancel, so a branch that barely changed may lead to one that did. */
static bool is_shown(struct tree *tree, const struct branch *branch, size_t depth)
{
	if (is_large(tree, branch->weight))
		return true;
	if (!is_large(tree, branch->gains) && !is_large(tree, branch->weight - branch->gains))
		return false;
	scoped_vec branch_vec below = shown_branches(tree, branch->rows, branch->count, depth + 1);
	return below.count;
}

/* An only child stands right under its parent, so that a deep stack does not run off the page. */
static void put_children(struct tree *tree, uint32_t *rows, size_t count, size_t depth)
{
	scoped_vec branch_vec branches = shown_branches(tree, rows, count, depth);
	if (!branches.count)
		return;
	qsort_r(branches.items, branches.count, sizeof *branches.items, compare_branches,
		tree->view->nodes.items);
	size_t margin = tree->margin.count;
	bool forks = branches.count > 1 || !depth;
	for (size_t i = 0; i < branches.count && tree->lines_left-- > 0; i++) {
		put_line(tree, &branches.items[i], forks ? "+ " : "");
		if (forks) {
			vec_push(&tree->margin, i + 1 < branches.count ? '|' : ' ');
			vec_push(&tree->margin, ' ');
		}
		put_children(tree, branches.items[i].rows, branches.items[i].count, depth + 1);
		tree->margin.count = margin;
	}
}

static bool write_tree(const struct report *report, FILE *out, bool inverted)
{
	const struct view *view = report->view;
	double percent = report->options->graph.node_percent;
	struct tree tree = { view,
			     out,
			     inverted,
			     percent / 100 * (double)llabs(view->whole[view->by]),
			     report->options->limit ? report->options->limit : INT32_MAX,
			     0,
			     { 0 } };
	vec_reserve(&tree.margin, 1);
	summary_print(view, out);
	fprintf(out, "\n%s, by %s. Branches under %g%% are left out.\n\n%16s  %sfunction\n",
		inverted ? "Functions, and under each its callers"
			 : "Roots, and under each function its callees",
		column_title(view->profile, view->by), percent, inverted ? "self" : "cumulative",
		inverted ? "" : "  self  ");
	scoped_free uint32_t *rows = ids_below(view_row_count(view));
	put_children(&tree, rows, view_row_count(view), 0);
	if (tree.lines_left < 0)
		fputs("... and more\n", out);
	vec_deinit(&tree.margin);
	return true;
}

bool write_top_down(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	return write_tree(report, out, false);
}

bool write_bottom_up(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	return write_tree(report, out, true);
}
