/* One offline page. Its source is in page/; this fills in the style, the script and the data. */
#include "base/text.h"
#include "formats/format.h"
#include "formats/html_axis.h"
#include "formats/json.h"
#include "formats/summary.h"
#include "profile/columns.h"

#include <inttypes.h>

static const unsigned char page[] = {
#include "page.html.inc"
};
static const unsigned char style[] = {
#include "page.css.inc"
};
static const unsigned char script[] = {
#include "page.js.inc"
};

static void put_pair(FILE *out, bool first, const char *a, const char *b)
{
	fputs(first ? "[" : ",\n[", out);
	json_put_text(out, a);
	fputc(',', out);
	json_put_text(out, b);
}

static void put_descriptions(const struct view *view, FILE *out)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "ns", [UNIT_BYTES] = "bytes"
	};
	static const char *const kinds[] = { [NODE_PROGRAM] = "program",
					     [NODE_LIBRARY] = "library",
					     [NODE_PYTHON] = "python",
					     [NODE_MARKER] = "marker" };
	scoped_summary lines = summary_of(view);
	fprintf(out, "\"by\":%d,\"difference\":%d,\"summary\":[", view->by, view->difference);
	vec_each (line, &lines) {
		put_pair(out, line == lines.items, line->title, line->text);
		fputc(']', out);
	}
	fputs("],\n\"columns\":[", out);
	for (int column = 0; column < view->profile->column_count; column++) {
		put_pair(out, !column, column_title(view->profile, column),
			 units[profile_unit(view->profile, column)]);
		fputc(',', out);
		json_put_text(out, column_word(view->profile, column));
		fputc(']', out);
	}
	fputs("],\n\"threads\":[", out);
	vec_each (thread, &view->threads) {
		scoped_free char *title = view_thread_title(thread);
		put_pair(out, thread == view->threads.items, title,
			 *thread->name ? thread->name : thread->process);
		fputc(']', out);
	}
	fputs("],\n\"nodes\":[", out);
	vec_each (node, &view->nodes) {
		put_pair(out, node == view->nodes.items, node->name, node->module);
		fputc(',', out);
		json_put_text(out, node->file);
		fprintf(out, ",%u,\"%s\"]", node_line(node), kinds[node->kind]);
	}
	fputc(']', out);
}

static int compare_rows(const void *left, const void *right, void *view)
{
	struct id_list a = view_row(view, *(const uint32_t *)left).nodes,
		       b = view_row(view, *(const uint32_t *)right).nodes;
	int order = memcmp(a.items, b.items, MIN(a.count, b.count) * sizeof *a.items);
	return order                ? order
	       : a.count != b.count ? COMPARE(a.count, b.count)
				    : COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Each row: its thread, frames shared with the row before, the count of the rest, those, its values. */
static void put_rows(const struct view *view, uint32_t *place_of_row, FILE *out)
{
	uint32_t count = view_row_count(view);
	scoped_free uint32_t *order = ids_below(count);
	qsort_r(order, count, sizeof *order, compare_rows, (void *)view);
	struct id_list previous = { 0 };
	fputs(",\n\"rows\":[", out);
	for (uint32_t i = 0; i < count; i++) {
		struct row row = view_row(view, order[i]);
		place_of_row[order[i]] = i;
		size_t shared = 0;
		while (shared < MIN(previous.count, row.nodes.count) &&
		       previous.items[shared] == row.nodes.items[shared])
			shared++;
		fprintf(out, "%s%u,%zu,%zu", i ? ",\n" : "", row.thread, shared, row.nodes.count - shared);
		for (size_t at = shared; at < row.nodes.count; at++)
			fprintf(out, ",%u", row.nodes.items[at]);
		for (size_t at = 0; at < view->rows.value_size / sizeof *row.values; at++)
			fprintf(out, ",%" PRId64, row.values[at]);
		previous = row.nodes;
	}
	fputc(']', out);
}

static void put_data(const struct report *report, FILE *out)
{
	const struct view *view = report->view;
	/* Memory at one moment does not grow with the length of its capture. */
	bool can_scale = view->difference && profile_find_column(view->profile, COLUMN_CPU) != NO_COLUMN;
	fprintf(out, "{\"sort\":\"%s\",\"duration\":%" PRId64 ",\"baseDuration\":%" PRId64 ",",
		report->options->order == ORDER_SELF ? "self" : "cumulative",
		view->profile->facts.duration_ns, can_scale ? report->base_duration_ns : 0);
	put_descriptions(view, out);
	scoped_free uint32_t *place_of_row = allocate(view_row_count(view), sizeof *place_of_row);
	put_rows(view, place_of_row, out);
	fputs(",\n\"axis\":", out);
	html_put_axis(view, place_of_row, out);
	fputc('}', out);
}

bool write_html(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const char *at = (const char *)page;
	for (const char *slot; (slot = strstr(at, "/*@")); at = strstr(slot, "*/") + 2) {
		fwrite(at, 1, (size_t)(slot - at), out);
		if (text_starts(slot, "/*@data")) {
			put_data(report, out);
		} else {
			fputs((const char *)(text_starts(slot, "/*@style") ? style : script), out);
		}
	}
	fputs(at, out);
	return true;
}
