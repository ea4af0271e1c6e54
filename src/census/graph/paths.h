/* Reference paths, as a tree in which objects that are held the same way share a node. */
#pragma once

#include "profile/profile.h"

struct path {
	uint32_t parent, depth; /* NO_ID for a root */
	uint32_t text, same_as; /* a path that repeats itself is folded onto an earlier one */
};

struct paths {
	struct table *texts;
	struct table nodes;
};

/* `texts` has the names of the steps. */
void paths_init(struct paths *paths, struct table *texts);
void paths_deinit(struct paths *paths);
size_t paths_bytes(const struct paths *paths);

/* The path that goes on from `parent` by one step; a root's parent is NO_ID. */
uint32_t paths_extend(struct paths *paths, uint32_t parent, uint32_t text);

/* Its frames, from the root. */
void paths_spell(const struct paths *paths, uint32_t id, struct profile *profile, id_vec *frames);

static inline uint32_t text_id(struct table *texts, const char *text)
{
	return table_intern(texts, text, strlen(text));
}
