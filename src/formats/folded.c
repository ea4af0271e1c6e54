/* root;...;leaf WEIGHT, for flamegraph.pl and its kin. */
#include "formats/format.h"

#include <inttypes.h>

static int compare_keys(const void *left, const void *right, void *stacks)
{
	return strcmp(table_key(stacks, *(const uint32_t *)left),
		      table_key(stacks, *(const uint32_t *)right));
}

static void spell(const struct view *view, struct id_list nodes, byte_vec *line)
{
	line->count = 0;
	for (size_t i = 0; i < nodes.count; i++) {
		if (i)
			vec_push(line, ';');
		for (const char *c = view->nodes.items[nodes.items[i]].name; *c; c++)
			vec_push(line, *c == ';' ? ':' : (uint8_t)*c);
	}
}

bool write_folded(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	scoped_table stacks = TABLE_OF(int64_t);
	scoped_vec byte_vec line = { 0 };
	for (uint32_t id = 0; id < view_row_count(view); id++) {
		struct row row = view_row(view, id);
		if (!row.values[view->by])
			continue;
		spell(view, row.nodes, &line);
		*(int64_t *)table_put(&stacks, line.items, line.count, NULL) += row.values[view->by];
	}
	scoped_free uint32_t *order = ids_below(table_count(&stacks));
	qsort_r(order, table_count(&stacks), sizeof *order, compare_keys, &stacks);
	for (uint32_t i = 0; i < table_count(&stacks); i++) {
		int64_t weight = whole_units(view, *(int64_t *)table_value(&stacks, order[i]));
		if (weight)
			fprintf(out, "%s %" PRId64 "\n", (const char *)table_key(&stacks, order[i]), weight);
	}
	return true;
}
