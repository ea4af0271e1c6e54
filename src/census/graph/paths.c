#include "census/graph/paths.h"

enum { DEPTH_LIMIT = 32, REPEAT_LIMIT = 2, PATH_LIMIT = 1 << 19 };

static const char cut_short[] = "...";

void paths_init(struct paths *paths, struct table *texts)
{
	*paths = (struct paths){ texts, TABLE_OF(struct path) };
}

void paths_deinit(struct paths *paths)
{
	table_deinit(&paths->nodes);
}

size_t paths_bytes(const struct paths *paths)
{
	return 2 * (paths->nodes.arena.total + paths->texts->arena.total);
}

static struct path *path_at(const struct paths *paths, uint32_t id)
{
	return table_value(&paths->nodes, id);
}

uint32_t paths_extend(struct paths *paths, uint32_t parent, uint32_t text)
{
	uint32_t next = table_count(&paths->nodes), key[] = { parent, text };
	if (next >= PATH_LIMIT && parent != NO_ID && table_find(&paths->nodes, key, sizeof key) == NO_ID) {
		key[1] = text = text_id(paths->texts, cut_short);
		if (path_at(paths, parent)->text == text)
			return parent;
	}
	uint32_t id = table_intern(&paths->nodes, key, sizeof key);
	struct path *path = path_at(paths, id);
	if (id != next)
		return path->same_as;
	*path = (struct path){ .parent = parent,
			       .depth = parent == NO_ID ? 0 : path_at(paths, parent)->depth + 1,
			       .text = text,
			       .same_as = id };
	/* A linked list or a tree would otherwise have a path for each of its nodes. */
	uint32_t latest = NO_ID, repeats = 0;
	for (uint32_t at = parent; at != NO_ID; at = path_at(paths, at)->parent)
		if (path_at(paths, at)->text == text && !repeats++)
			latest = at;
	if (repeats >= REPEAT_LIMIT)
		path->same_as = latest;
	else if (path->depth > DEPTH_LIMIT)
		path->same_as = parent;
	else if (path->depth == DEPTH_LIMIT)
		path->text = text_id(paths->texts, cut_short);
	return path->same_as;
}

void paths_spell(const struct paths *paths, uint32_t id, struct profile *profile, id_vec *frames)
{
	frames->count = 0;
	vec_extend(frames, path_at(paths, id)->depth + 1);
	/* In a graph, two lists on different paths must not become one box. */
	for (const struct path *path; id != NO_ID; id = path->parent) {
		path = path_at(paths, id);
		frames->items[path->depth] = profile_add_item(
			profile, MAPPING_TYPES, table_key(paths->texts, path->text), path->depth ? id : 0);
	}
}
