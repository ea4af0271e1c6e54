/* Cumulative call statistics, for people. */
#include "base/text.h"
#include "formats/format.h"
#include "formats/listing.h"
#include "formats/stall_text.h"
#include "formats/summary.h"
#include "profile/chains.h"
#include "profile/columns.h"

#include <inttypes.h>

enum {
	SUMMARY_ROWS = 20,
	STALL_ROWS = 10,
	SUMMARY_STALL_ROWS = 3,
	SUMMARY_NAME_LIMIT = 100,
	NAME_WIDTH_LIMIT = 40,
	SHOWN_LIMIT = 2
};

struct sheet {
	const struct view *view;
	FILE *out;
	struct totals totals;
	id_vec ranked;
	size_t rows;
	int shown[SHOWN_LIMIT], shown_count;
	int samples;       /* the column, if it is shown on its own */
	size_t *folded;    /* by row: how many after it share one line; NULL for none */
	size_t name_limit; /* in characters, outside the full table */
};

static void sheet_init(struct sheet *sheet, const struct report *report, FILE *out, int limit)
{
	const struct view *view = report->view;
	*sheet = (struct sheet){ .view = view,
				 .out = out,
				 .name_limit =
					 view->options->names == NAMES_FULL ? SIZE_MAX : SUMMARY_NAME_LIMIT,
				 .shown = { view->by, column_companion(view->profile, view->by) } };
	sheet->shown_count = sheet->shown[1] == NO_COLUMN ? 1 : 2;
	sheet->samples = profile_find_column(view->profile, COLUMN_SAMPLES);
	totals_init(&sheet->totals, view);
	totals_rank(&sheet->totals, report->options->order, &sheet->ranked);
	sheet->rows = limit ? MIN((size_t)limit, sheet->ranked.count) : sheet->ranked.count;
}

static void sheet_deinit(struct sheet *sheet)
{
	totals_deinit(&sheet->totals);
	vec_deinit(&sheet->ranked);
	free(sheet->folded);
}

static void write_figure(const struct sheet *sheet, int column, int64_t value)
{
	if (value)
		fprintf(sheet->out, "%9s %6s  ", view_quantity(sheet->view, column, value).text,
			view_share(sheet->view, column, value).text);
	else
		fprintf(sheet->out, "%9s %6s  ", ".", "");
}

static void write_place(FILE *out, const struct node *node, bool in_full)
{
	fputs(node->module, out);
	if (*node->file)
		fprintf(out, "  %s", in_full ? node->file : node->short_file);
	if (*node->file && (node->line || node->start_line))
		fprintf(out, ":%u", node_line(node));
}

static void write_name(const struct sheet *sheet, const struct node *node, int width, bool in_full)
{
	int length = (int)text_prefix_bytes(node->name, in_full ? SIZE_MAX : sheet->name_limit);
	fprintf(sheet->out, "%.*s%s", length, node->name, node->name[length] ? "..." : "");
	if (*node->module || *node->file)
		fprintf(sheet->out, "%*s  ", MAX(width - length, 0), "");
	write_place(sheet->out, node, in_full);
	fputc('\n', sheet->out);
}

static size_t folded_after(const struct sheet *sheet, size_t row)
{
	return sheet->folded ? sheet->folded[row] : 0;
}

static void write_fold(const struct sheet *sheet, size_t head)
{
	const struct view *view = sheet->view;
	size_t count = folded_after(sheet, head);
	int64_t self = 0;
	for (size_t row = head + 1; row <= head + count; row++)
		self += totals_self(&sheet->totals, sheet->ranked.items[row])[view->by];
	uint32_t last = sheet->ranked.items[head + count];
	const char *name = view->nodes.items[last].name;
	int length = (int)text_prefix_bytes(name, NAME_WIDTH_LIMIT);
	fprintf(sheet->out, "%16s  ", "");
	write_figure(sheet, view->by, self);
	fprintf(sheet->out, "... %zu more, down to %.*s%s at %s\n", count, length, name,
		name[length] ? "..." : "",
		view_share(view, view->by, totals_cumulative(&sheet->totals, last)[view->by]).text);
}

/* The table keeps its height, and so reaches further. */
static void fold_chains(struct sheet *sheet)
{
	sheet->folded = chains_find(&sheet->totals, &sheet->ranked);
	sheet->rows = 0;
	for (size_t lines = 0; lines < SUMMARY_ROWS && sheet->rows < sheet->ranked.count;) {
		lines += sheet->folded[sheet->rows] ? 2 : 1;
		sheet->rows += 1 + sheet->folded[sheet->rows];
	}
}

/* The full table has both clocks' self and cumulative figures; a terminal has room for one's. */
static void write_functions(const struct sheet *sheet, enum order order, bool in_full)
{
	const struct view *view = sheet->view;
	FILE *out = sheet->out;
	int width = (int)strlen("function"), shown = in_full ? sheet->shown_count : 1;
	bool with_samples = sheet->samples != NO_COLUMN && in_full;
	for (size_t i = 0; i < sheet->rows; i += 1 + folded_after(sheet, i))
		width = MAX(width,
			    (int)strnlen(view->nodes.items[sheet->ranked.items[i]].name, NAME_WIDTH_LIMIT));
	fprintf(out, "\nFunctions by %s %s.%s\n\n", order == ORDER_SELF ? "self" : "cumulative",
		column_title(view->profile, view->by),
		with_samples ? " The counts are samples, not calls." : "");
	for (int i = 0; i < shown; i++) {
		const char *word = column_word(view->profile, sheet->shown[i]);
		scoped_free char *cumulative = text_format("cumulative %s", word);
		scoped_free char *self = text_format("self %s", word);
		fprintf(out, "%16s  %16s  ", cumulative, self);
	}
	fprintf(out, "%s%-*s  module, source\n", with_samples ? " samples  " : "", width, "function");
	for (size_t row = 0; row < sheet->rows; row += 1 + folded_after(sheet, row)) {
		uint32_t node = sheet->ranked.items[row];
		if (!in_full && !totals_cumulative(&sheet->totals, node)[view->by] &&
		    !totals_self(&sheet->totals, node)[view->by])
			return;
		for (int i = 0; i < shown; i++) {
			write_figure(sheet, sheet->shown[i],
				     totals_cumulative(&sheet->totals, node)[sheet->shown[i]]);
			write_figure(sheet, sheet->shown[i],
				     totals_self(&sheet->totals, node)[sheet->shown[i]]);
		}
		if (with_samples)
			fprintf(out, "%8" PRId64 "  ",
				totals_cumulative(&sheet->totals, node)[sheet->samples]);
		write_name(sheet, &view->nodes.items[node], width, in_full);
		if (folded_after(sheet, row))
			write_fold(sheet, row);
	}
	if (sheet->rows < sheet->ranked.count && in_full)
		fprintf(out, "... and %zu more\n", sheet->ranked.count - sheet->rows);
}

static void write_edges(const struct sheet *sheet, const edge_vec *edges, const struct edge_index *index,
			uint32_t node, enum direction direction)
{
	for (uint32_t i = index->first[node]; i < index->first[node + 1]; i++) {
		const struct edge *edge = &edges->items[index->ids[i]];
		if (!edge->weight || (edge->caller == edge->callee && direction == CALLERS))
			continue;
		write_figure(sheet, sheet->view->by, edge->weight);
		fprintf(sheet->out, "%s %s\n", direction == CALLERS ? "  <-" : "  ->",
			sheet->view->nodes.items[direction == CALLERS ? edge->caller : edge->callee].name);
	}
}

static void write_calls(const struct sheet *sheet)
{
	const struct view *view = sheet->view;
	scoped_vec edge_vec edges = { 0 };
	edges_collect(&edges, view, NULL);
	if (!edges.count)
		return;
	scoped_edge_index callers = edge_index_of(&edges, view->nodes.count, CALLERS);
	scoped_edge_index callees = edge_index_of(&edges, view->nodes.count, CALLEES);
	fprintf(sheet->out, "\nCallers (<-) and callees (->), by cumulative %s.\n",
		column_title(view->profile, view->by));
	for (size_t row = 0; row < sheet->rows; row++) {
		uint32_t node = sheet->ranked.items[row];
		if (!totals_cumulative(&sheet->totals, node)[view->by])
			continue;
		fputc('\n', sheet->out);
		write_figure(sheet, view->by, totals_cumulative(&sheet->totals, node)[view->by]);
		write_name(sheet, &view->nodes.items[node], 0, false);
		write_edges(sheet, &edges, &callers, node, CALLERS);
		write_edges(sheet, &edges, &callees, node, CALLEES);
	}
}

static int compare_threads(const void *left, const void *right, void *by)
{
	const struct view_thread *a = left, *b = right;
	int order = COMPARE(llabs(b->values[*(int *)by]), llabs(a->values[*(int *)by]));
	if (!order)
		order = a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->process, b->process);
}

static struct short_text id_text(int64_t id)
{
	return id ? quantity_text(id, UNIT_COUNT) : (struct short_text){ "several" };
}

static void write_threads(const struct sheet *sheet)
{
	const struct view *view = sheet->view;
	size_t count = view->threads.count;
	int wall = view->difference ? NO_COLUMN : profile_find_column(view->profile, COLUMN_WALL),
	    by = view->by;
	if (!count || (count == 1 && !view->threads.items[0].tid))
		return;
	scoped_free struct view_thread *threads = allocate(count, sizeof *threads);
	qsort_r(memcpy(threads, view->threads.items, count * sizeof *threads), count, sizeof *threads,
		compare_threads, &by);
	fputs("\nThreads.\n\n", sheet->out);
	for (int i = 0; i < sheet->shown_count; i++)
		fprintf(sheet->out, "%16s  ", column_word(view->profile, sheet->shown[i]));
	fprintf(sheet->out, "%s%7s  %7s  name\n", wall == NO_COLUMN ? "" : "running  wants CPU  ", "pid",
		"tid");
	for (const struct view_thread *thread = threads; thread < threads + count; thread++) {
		for (int i = 0; i < sheet->shown_count; i++)
			write_figure(sheet, sheet->shown[i], thread->values[sheet->shown[i]]);
		if (wall != NO_COLUMN)
			fprintf(sheet->out, "%7s  %9s  ",
				percent_text(thread->running, thread->values[wall]).text,
				percent_text(thread->queued, thread->values[wall]).text);
		fprintf(sheet->out, "%7s  %7s  %s\n", id_text(thread->pid).text, id_text(thread->tid).text,
			*thread->name ? thread->name : thread->process);
	}
}

struct group {
	const char *name;
	const int64_t *values;
};

static int compare_groups(const void *left, const void *right, void *by)
{
	const struct group *a = left, *b = right;
	int order = COMPARE(llabs(b->values[*(int *)by]), llabs(a->values[*(int *)by]));
	return order ? order : strcmp(a->name, b->name);
}

static void write_group(const struct sheet *sheet, struct group group)
{
	for (int i = 0; i < sheet->shown_count; i++)
		write_figure(sheet, sheet->shown[i], group.values[sheet->shown[i]]);
	fprintf(sheet->out, "%s\n", group.name);
}

/* `sums` maps a name to a value for each column. False if none has any of the view's, and nothing is written.
 */
static bool write_groups(const struct sheet *sheet, const struct table *sums, const char *title,
			 const char *heading, size_t limit)
{
	const struct profile *profile = sheet->view->profile;
	int by = sheet->view->by;
	scoped_vec VEC(struct group) groups = { 0 };
	for (uint32_t id = 0; id < table_count(sums); id++)
		if (((const int64_t *)table_value(sums, id))[by])
			vec_push(&groups, (struct group){ table_key(sums, id), table_value(sums, id) });
	if (!groups.count)
		return false;
	qsort_r(groups.items, groups.count, sizeof *groups.items, compare_groups, &by);
	fprintf(sheet->out, "\n%s by %s.\n\n", title, column_title(profile, by));
	for (int i = 0; i < sheet->shown_count; i++)
		fprintf(sheet->out, "%16s  ", column_word(profile, sheet->shown[i]));
	fprintf(sheet->out, "%s\n", heading);
	size_t shown = limit ? MIN(limit, groups.count) : groups.count;
	int64_t rest[COLUMN_LIMIT] = { 0 };
	for (size_t i = 0; i < groups.count; i++)
		if (i < shown)
			write_group(sheet, groups.items[i]);
		else
			values_add(rest, groups.items[i].values, profile->column_count);
	scoped_free char *more = text_format("... %zu more", groups.count - shown);
	if (shown < groups.count)
		write_group(sheet, (struct group){ more, rest });
	return true;
}

static void write_types(const struct sheet *sheet, size_t limit)
{
	const struct view *view = sheet->view;
	scoped_table types = TABLE_OF(int64_t[COLUMN_LIMIT]);
	view_sum_by_label(view, LABEL_TYPE, &types);
	int64_t rest[COLUMN_LIMIT];
	memcpy(rest, view->totals, sizeof rest);
	for (uint32_t id = 0; id < table_count(&types); id++)
		for (int column = 0; column < view->profile->column_count; column++)
			rest[column] -= ((const int64_t *)table_value(&types, id))[column];
	if (write_groups(sheet, &types, "C++ types", "type", limit) && rest[view->by])
		write_group(sheet, (struct group){ "[no vtable]", rest });
}

/* A heap is a process's, so that is what to compare, more than its threads. */
static void write_heaps(const struct sheet *sheet, size_t limit)
{
	const struct view *view = sheet->view;
	if (profile_find_column(view->profile, COLUMN_ALLOCATED) == NO_COLUMN)
		return;
	scoped_table processes = TABLE_OF(int64_t[COLUMN_LIMIT]);
	vec_each (thread, &view->threads) {
		scoped_free char *name = text_format("%7s  %s", id_text(thread->pid).text, thread->process);
		values_add(table_put(&processes, name, strlen(name), NULL), thread->values,
			   view->profile->column_count);
	}
	if (table_count(&processes) > 1 && !view->difference)
		write_groups(sheet, &processes, "Processes", "    pid  name", limit);
}

static int compare_states(const void *left, const void *right)
{
	const struct view_state *a = left, *b = right;
	int order = COMPARE(llabs(b->wall), llabs(a->wall));
	if (!order)
		order = strcmp(a->state, b->state);
	if (!order)
		order = strcmp(a->wait, b->wait);
	return order ? order : strcmp(a->gil, b->gil);
}

static void write_states(const struct sheet *sheet)
{
	const struct view *view = sheet->view;
	int wall = profile_find_column(view->profile, COLUMN_WALL);
	scoped_vec VEC(struct view_state) states = { 0 };
	vec_each (state, &view->states)
		if (state->wall && *state->state)
			vec_push(&states, *state);
	vec_sort(&states, compare_states);
	if (states.count)
		fputs("\nWall time by state.\n\n", sheet->out);
	vec_each (state, &states) {
		write_figure(sheet, wall, state->wall);
		scoped_free char *text = view_state_text(state);
		fprintf(sheet->out, "%s\n", text);
	}
}

bool write_stats(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	if (listing_subject(report->view)) {
		write_listing(report->view, report->options->limit, out);
		return true;
	}
	scoped(sheet_deinit) struct sheet sheet;
	sheet_init(&sheet, report, out, report->options->limit);
	summary_print(report->view, out);
	write_components(report->view, out);
	write_heaps(&sheet, (size_t)report->options->limit);
	write_types(&sheet, (size_t)report->options->limit);
	write_functions(&sheet, report->options->order, true);
	write_threads(&sheet);
	write_states(&sheet);
	write_stalls(report->view, STALL_ROWS, out);
	write_calls(&sheet);
	return true;
}

/* In a deep program the top of the cumulative table is all main loop. */
static void write_top_by_self(struct sheet *sheet)
{
	free(sheet->folded);
	sheet->folded = NULL;
	totals_rank(&sheet->totals, ORDER_SELF, &sheet->ranked);
	size_t rows = 0;
	while (rows < MIN(sheet->rows, SUMMARY_ROWS / 2) &&
	       totals_self(&sheet->totals, sheet->ranked.items[rows])[sheet->view->by])
		rows++;
	sheet->rows = rows;
	if (rows && sheet->ranked.count > SUMMARY_ROWS)
		write_functions(sheet, ORDER_SELF, false);
}

void write_stats_summary(const struct report *report, FILE *out)
{
	if (listing_subject(report->view)) {
		write_listing(report->view, report->options->limit ? report->options->limit : SUMMARY_ROWS,
			      out);
		return;
	}
	scoped(sheet_deinit) struct sheet sheet;
	sheet_init(&sheet, report, out, report->options->limit ? report->options->limit : SUMMARY_ROWS);
	summary_print(report->view, out);
	if (!view_row_count(report->view))
		return;
	write_components(report->view, out);
	size_t groups = report->options->limit ? (size_t)report->options->limit : SUMMARY_ROWS / 2;
	write_heaps(&sheet, groups);
	write_types(&sheet, groups);
	bool is_default = report->options->order != ORDER_SELF && !report->options->limit;
	if (is_default && report->on_terminal && !report->view->difference)
		fold_chains(&sheet);
	write_functions(&sheet, report->options->order, false);
	if (is_default)
		write_top_by_self(&sheet);
	write_stalls(report->view, SUMMARY_STALL_ROWS, out);
}
