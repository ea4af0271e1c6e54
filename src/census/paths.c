#include "census/paths.h"

#include "census/census.h"
#include "runtimes/python/str.h"

#include <ctype.h>

enum {
	DEPTH_LIMIT = 32,
	REPEAT_LIMIT = 2,
	STEP_CACHE_LIMIT = 1 << 16,
	NAMED_PATH_LIMIT = 1 << 18,
	KEY_LIMIT_BYTES = 40
};

void paths_init(struct paths *paths, struct reader *reader)
{
	*paths = (struct paths){ .reader = reader,
				 .nodes = TABLE_OF(struct path),
				 .steps = TABLE_OF(uint32_t) };
}

void paths_deinit(struct paths *paths)
{
	table_deinit(&paths->nodes);
	table_deinit(&paths->texts);
	table_deinit(&paths->steps);
}

size_t paths_bytes(const struct paths *paths)
{
	return 2 * (paths->nodes.arena.total + paths->texts.arena.total + paths->steps.arena.total);
}

static uint32_t extend(struct paths *paths, uint32_t parent, uint32_t text)
{
	uint32_t next = table_count(&paths->nodes),
		 id = table_intern(&paths->nodes, (uint32_t[]){ parent, text }, 2 * sizeof id);
	struct path *path = paths_at(paths, id);
	if (id != next)
		return path->same_as;
	*path = (struct path){ .parent = parent,
			       .depth = parent == NO_ID ? 0 : paths_at(paths, parent)->depth + 1,
			       .text = text,
			       .same_as = id };
	/* A linked list or a tree would otherwise have a path for each of its nodes. */
	uint32_t latest = NO_ID, repeats = 0;
	for (uint32_t at = parent; at != NO_ID; at = paths_at(paths, at)->parent)
		if (paths_at(paths, at)->text == text && !repeats++)
			latest = at;
	if (repeats >= REPEAT_LIMIT)
		path->same_as = latest;
	else if (path->depth > DEPTH_LIMIT)
		path->same_as = parent;
	else if (path->depth == DEPTH_LIMIT)
		path->text = table_intern(&paths->texts, "...", 3);
	return path->same_as;
}

uint32_t paths_root(struct paths *paths, const char *name)
{
	return extend(paths, NO_ID, table_intern(&paths->texts, name, strlen(name)));
}

/* Anything else may be the user's data. */
static bool looks_like_name(const char *key)
{
	for (const char *c = key; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("_.-", *c) && !(*c & 0x80))
			return false;
	return *key && !isdigit((unsigned char)*key) && strlen(key) <= KEY_LIMIT_BYTES;
}

static char *step_text(struct reader *reader, const struct python_type *holder, struct link link)
{
	scoped_vec byte_vec name = { 0 };
	scoped_free char *member = link.kind == LINK_MEMBER ? c_string_read(reader, link.name) : NULL;
	if (member || link.kind == LINK_OWN_DICT)
		return text_format("%s.%s", holder->name, member ? member : "__dict__");
	if (link.kind == LINK_ITEM || link.kind == LINK_MEMBER || !string_append(reader, link.name, &name) ||
	    !looks_like_name((char *)name.items))
		return text_copy(holder->name);
	return text_format(link.kind == LINK_KEY ? "%s['%s']" : "%s.%s", holder->name, name.items);
}

uint32_t paths_step(struct paths *paths, uint32_t parent, const struct python_type *holder, struct link link)
{
	if (table_count(&paths->nodes) > NAMED_PATH_LIMIT && link.kind == LINK_KEY)
		link = (struct link){ LINK_ITEM, 0 };
	if (table_count(&paths->steps) > STEP_CACHE_LIMIT)
		table_deinit(&paths->steps);
	bool added;
	uint64_t key[] = { (uint64_t)parent << 8 | link.kind, (uintptr_t)holder, link.name };
	uint32_t *id = table_put(&paths->steps, key, sizeof key, &added);
	if (added) {
		scoped_free char *text = step_text(paths->reader, holder, link);
		*id = extend(paths, parent, table_intern(&paths->texts, text, strlen(text)));
	}
	return *id;
}

void paths_spell(const struct paths *paths, uint32_t id, struct profile *profile, id_vec *frames)
{
	frames->count = 0;
	vec_extend(frames, paths_at(paths, id)->depth + 1);
	/* In a graph, two lists on different paths must not become one box. */
	for (const struct path *path; id != NO_ID; id = path->parent) {
		path = paths_at(paths, id);
		frames->items[path->depth] = profile_add_item(
			profile, MAPPING_TYPES, table_key(&paths->texts, path->text), path->depth ? id : 0);
	}
}
