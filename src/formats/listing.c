#include "formats/listing.h"

#include "base/text.h"
#include "formats/summary.h"
#include "profile/columns.h"

struct line {
	const char *text;
	const int64_t *values;
};

const char *listing_subject(const struct view *view)
{
	const struct profile *profile = view->profile;
	for (uint32_t id = 0; id < table_count(&profile->mappings); id++) {
		const char *path = profile_text(profile, profile_mapping(profile, id)->path);
		if (text_equal(path, MAPPING_TYPES))
			return "type";
		if (text_equal(path, MAPPING_MEMORY))
			return "mapping";
	}
	return NULL;
}

/* Growth first, and losses last. */
static int compare_lines(const void *left, const void *right, void *by)
{
	const struct line *a = left, *b = right;
	int order = COMPARE(b->values[*(int *)by], a->values[*(int *)by]);
	return order ? order : strcmp(a->text, b->text);
}

static void put_values(const struct view *view, const int64_t *values, FILE *out)
{
	for (int column = 0; column < view->profile->column_count; column++) {
		scoped_free char *text =
			text_format("%s%s", view->difference && values[column] > 0 ? "+" : "",
				    view_quantity(view, column, values[column]).text);
		fprintf(out, "%12s ", values[column] ? text : ".");
		if (column == view->by)
			fprintf(out, "%7s ", view_share(view, column, values[column]).text);
	}
}

/* `values` maps a line's text to a value for each column. */
static void print_lines(const struct view *view, const struct table *values, const char *title, int limit,
			FILE *out)
{
	int by = view->by, columns = view->profile->column_count;
	scoped_vec VEC(struct line) lines = { 0 };
	for (uint32_t id = 0; id < table_count(values); id++) {
		struct line line = { table_key(values, id), table_value(values, id) };
		if (memcmp(line.values, (int64_t[COLUMN_LIMIT]){ 0 },
			   (size_t)columns * sizeof *line.values) != 0)
			vec_push(&lines, line);
	}
	if (!lines.count) {
		fprintf(out, "\nNo %s%s.\n", title, view->difference ? " has changed" : "");
		return;
	}
	qsort_r(lines.items, lines.count, sizeof *lines.items, compare_lines, &by);
	fputc('\n', out);
	for (int column = 0; column < columns; column++)
		fprintf(out, "%12s %s", column_word(view->profile, column), column == by ? "  share " : "");
	fprintf(out, " %s\n", title);
	size_t shown = limit ? MIN((size_t)limit, lines.count) : lines.count;
	int64_t rest[COLUMN_LIMIT] = { 0 };
	for (size_t i = 0; i < lines.count; i++) {
		if (i >= shown) {
			values_add(rest, lines.items[i].values, columns);
			continue;
		}
		put_values(view, lines.items[i].values, out);
		fprintf(out, " %s\n", lines.items[i].text);
	}
	if (shown < lines.count) {
		put_values(view, rest, out);
		fprintf(out, " ... %zu more\n", lines.count - shown);
	}
}

/* Sums the rows by the names of some of their frames, counted from the root or, if negative, the leaf. */
static void sum_rows(const struct view *view, int first, size_t count, struct table *sums)
{
	for (uint32_t id = 0; id < view_row_count(view); id++) {
		struct row row = view_row(view, id);
		size_t start =
			first < 0 ? row.nodes.count - MIN(row.nodes.count, (size_t)-first) : (size_t)first;
		scoped_free char *text = NULL;
		size_t size;
		FILE *out = open_memstream(&text, &size);
		for (size_t i = start; i < row.nodes.count && i - start < count; i++)
			fprintf(out, "%s%s", i > start ? " → " : "",
				view->nodes.items[row.nodes.items[i]].name);
		fclose(out);
		values_add(table_put(sums, text, size, NULL), row.values, view->profile->column_count);
	}
}

void listing_sum_kinds(const struct view *view, struct table *sums)
{
	if (!text_equal(listing_subject(view), "mapping"))
		sum_rows(view, -1, 1, sums);
	else if (view->options->threads)
		sum_rows(view, 0, 2, sums);
	else
		sum_rows(view, -2, 1, sums);
}

void write_listing(const struct view *view, int limit, FILE *out)
{
	const char *subject = listing_subject(view);
	scoped_table lines = TABLE_OF(int64_t[COLUMN_LIMIT]);
	summary_print(view, out);
	write_components(view, out);
	bool has_paths = profile_has_callers(view->profile);
	if (view->options->threads) {
		sum_rows(view, 0, 1, &lines);
		print_lines(view, &lines, "process", limit, out);
		table_deinit(&lines);
	}
	if (text_equal(subject, "mapping")) {
		listing_sum_kinds(view, &lines);
		print_lines(view, &lines, "kind", limit, out);
		table_deinit(&lines);
		has_paths = false;
	}
	sum_rows(view, text_equal(subject, "mapping") && !view->options->threads ? -1 : 0, SIZE_MAX, &lines);
	print_lines(view, &lines, has_paths ? "reference path" : subject, limit, out);
}

void write_components(const struct view *view, FILE *out)
{
	scoped_table components = TABLE_OF(int64_t[COLUMN_LIMIT]);
	view_sum_by_label(view, LABEL_COMPONENT, &components);
	if (table_count(&components))
		print_lines(view, &components, "component", 0, out);
}
