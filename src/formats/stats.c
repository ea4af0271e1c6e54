/* Cumulative call statistics, for people. */
#include "base/text.h"
#include "formats/listing.h"
#include "formats/stall_text.h"
#include "formats/stats_groups.h"
#include "formats/summary.h"
#include "profile/chains.h"
#include "profile/columns.h"

#include <inttypes.h>

enum { SUMMARY_ROWS = 20, STALL_ROWS = 10, SUMMARY_STALL_ROWS = 3, NAME_WIDTH_LIMIT = 40 };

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
	sheet_write_figure(sheet, view->by, self);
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
			sheet_write_figure(sheet, sheet->shown[i],
					   totals_cumulative(&sheet->totals, node)[sheet->shown[i]]);
			sheet_write_figure(sheet, sheet->shown[i],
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
		sheet_write_figure(sheet, sheet->view->by, edge->weight);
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
		sheet_write_figure(sheet, view->by, totals_cumulative(&sheet->totals, node)[view->by]);
		write_name(sheet, &view->nodes.items[node], 0, false);
		write_edges(sheet, &edges, &callers, node, CALLERS);
		write_edges(sheet, &edges, &callees, node, CALLEES);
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
	sheet_write_heaps(&sheet, (size_t)report->options->limit);
	sheet_write_types(&sheet, (size_t)report->options->limit);
	write_functions(&sheet, report->options->order, true);
	sheet_write_threads(&sheet);
	sheet_write_states(&sheet);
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
	sheet_write_heaps(&sheet, groups);
	sheet_write_types(&sheet, groups);
	bool is_default = report->options->order != ORDER_SELF && !report->options->limit;
	if (is_default && report->on_terminal && !report->view->difference)
		fold_chains(&sheet);
	write_functions(&sheet, report->options->order, false);
	if (is_default)
		write_top_by_self(&sheet);
	write_stalls(report->view, SUMMARY_STALL_ROWS, out);
}
