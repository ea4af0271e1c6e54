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
		if (text_equal(path, MAPPING_MEMORY) || text_equal(path, MAPPING_ALLOCATORS))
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
		if (view->difference || view->kept)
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

/* Which of a row's frames name its line. */
enum key { BY_ROOT, BY_PROCESS_AND_ROOT, BY_KIND, BY_MAPPING, BY_LEAF, BY_PATH };

/* A mapping's row ends in its kind and itself, but an allocator's in its arena and its use. */
static bool is_allocator_row(const struct view *view, struct row row)
{
	return row.nodes.count &&
	       view->nodes.items[row.nodes.items[row.nodes.count - 1]].kind == NODE_LIBRARY;
}

static struct id_list frames_of(const struct view *view, struct row row, enum key key)
{
	size_t count = row.nodes.count, from_leaf = count, shown = count;
	if (key == BY_ROOT || key == BY_PROCESS_AND_ROOT)
		shown = key == BY_ROOT ? 1 : 2;
	else if (key == BY_MAPPING)
		from_leaf = is_allocator_row(view, row) ? 2 : 1;
	else if (key != BY_PATH)
		from_leaf = key == BY_KIND && !is_allocator_row(view, row) ? 2 : 1;
	from_leaf = MIN(from_leaf, count);
	return (struct id_list){ row.nodes.items + count - from_leaf,
				 MIN(key == BY_KIND ? 1 : shown, from_leaf) };
}

static void sum_rows(const struct view *view, enum key key, struct table *sums)
{
	for (uint32_t id = 0; id < view_row_count(view); id++) {
		struct row row = view_row(view, id);
		struct id_list frames = frames_of(view, row, key);
		scoped_free char *text = NULL;
		size_t size;
		FILE *out = open_memstream(&text, &size);
		for (size_t i = 0; i < frames.count; i++)
			fprintf(out, "%s%s", i ? " → " : "", view->nodes.items[frames.items[i]].name);
		fclose(out);
		values_add(table_put(sums, text, size, NULL), row.values, view->profile->column_count);
	}
}

static enum key kind_key(const struct view *view)
{
	if (!text_equal(listing_subject(view), "mapping"))
		return BY_LEAF;
	return view->options->threads ? BY_PROCESS_AND_ROOT : BY_KIND;
}

void listing_sum_kinds(const struct view *view, struct table *sums)
{
	sum_rows(view, kind_key(view), sums);
}

static void print_sums(const struct view *view, enum key key, const char *title, int limit, FILE *out)
{
	scoped_table lines = TABLE_OF(int64_t[COLUMN_LIMIT]);
	sum_rows(view, key, &lines);
	print_lines(view, &lines, title, limit, out);
}

/* Paths that end in many types tell who holds how much; those that end in one are a search for that type. */
static bool tells_holders(const struct view *view)
{
	scoped_table types = TABLE_OF(int64_t[COLUMN_LIMIT]);
	scoped_table roots = TABLE_OF(int64_t[COLUMN_LIMIT]);
	sum_rows(view, BY_LEAF, &types);
	sum_rows(view, BY_ROOT, &roots);
	return table_count(&types) > 1 && table_count(&roots) > 1;
}

void write_listing(const struct view *view, int limit, FILE *out)
{
	const char *subject = listing_subject(view);
	bool by_process = view->options->threads;
	summary_print(view, out);
	write_components(view, out);
	if (by_process)
		print_sums(view, BY_ROOT, "process", limit, out);
	if (text_equal(subject, "mapping")) {
		print_sums(view, kind_key(view), "kind", limit, out);
		print_sums(view, by_process ? BY_PATH : BY_MAPPING, subject, limit, out);
	} else if (profile_has_callers(view->profile)) {
		if (tells_holders(view))
			print_sums(view, by_process ? BY_PROCESS_AND_ROOT : BY_ROOT, "holder", limit, out);
		print_sums(view, BY_PATH, "reference path", limit, out);
	} else {
		print_sums(view, BY_PATH, subject, limit, out);
	}
	summary_print_conclusions(view, out);
}

void write_components(const struct view *view, FILE *out)
{
	scoped_table components = TABLE_OF(int64_t[COLUMN_LIMIT]);
	view_sum_by_label(view, LABEL_COMPONENT, &components);
	if (table_count(&components))
		print_lines(view, &components, "component", 0, out);
}
