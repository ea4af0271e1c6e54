#include "profile/short_names.h"

#include "base/text.h"

/* Arguments that are nested deeper or take more bytes are harder to read than a number. */
enum { DEPTH_LIMIT = 3, ARGUMENTS_LIMIT = 48 };

static const char *keep(struct table *storage, const char *text)
{
	return table_key(storage, table_intern(storage, text, strlen(text)));
}

static uint32_t *count_of(struct table *counts, const char *name)
{
	return table_put(counts, name, strlen(name), NULL);
}

/* `shorts` maps each full name to its short one, which is NULL until it is settled. */
static void settle_at_depth(struct table *shorts, int depth, struct table *storage)
{
	scoped_table counts = TABLE_OF(uint32_t);
	for (uint32_t id = 0; id < table_count(shorts); id++) {
		scoped_free char *cut = text_to_template_depth(table_key(shorts, id), depth);
		++*count_of(&counts, cut);
	}
	for (uint32_t id = 0; id < table_count(shorts); id++) {
		const char **name = table_value(shorts, id);
		if (*name)
			continue;
		scoped_free char *cut = text_to_template_depth(table_key(shorts, id), depth);
		scoped_free char *bare = text_without_template_arguments(cut);
		if (*count_of(&counts, cut) == 1 && strlen(cut) <= strlen(bare) + ARGUMENTS_LIMIT)
			*name = keep(storage, cut);
	}
}

static int compare_keys(const void *left, const void *right, void *table)
{
	return strcmp(table_key(table, *(const uint32_t *)left), table_key(table, *(const uint32_t *)right));
}

static void number_the_rest(struct table *shorts, struct table *storage)
{
	scoped_table counts = TABLE_OF(uint32_t);
	scoped_free uint32_t *order = ids_below(table_count(shorts));
	qsort_r(order, table_count(shorts), sizeof *order, compare_keys, shorts);
	for (uint32_t i = 0; i < table_count(shorts); i++) {
		const char **name = table_value(shorts, order[i]);
		if (*name)
			continue;
		scoped_free char *bare = text_without_template_arguments(table_key(shorts, order[i]));
		scoped_free char *numbered = text_format("%s #%u", bare, ++*count_of(&counts, bare));
		*name = keep(storage, numbered);
	}
}

void nodes_shorten(node_vec *nodes, const struct function_names *names, struct table *storage)
{
	scoped_table shorts = TABLE_OF(const char *);
	vec_each (function, &names->functions)
		if (!function->is_python && strchr(function->plain, '<'))
			table_intern(&shorts, function->plain, strlen(function->plain));
	for (int depth = 0; depth <= DEPTH_LIMIT; depth++)
		settle_at_depth(&shorts, depth, storage);
	number_the_rest(&shorts, storage);
	vec_each (node, nodes) {
		size_t length = strlen(node->function);
		uint32_t id = table_find(&shorts, node->function, length);
		if (id == NO_ID || node->kind == NODE_MARKER || !text_starts(node->name, node->function))
			continue;
		scoped_free char *full = node->name;
		node->function = *(const char **)table_value(&shorts, id);
		node->name = text_format("%s%s", node->function, full + length);
	}
}
