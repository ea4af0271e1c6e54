/* Reference paths, as a tree in which objects that are held the same way share a node. */
#pragma once

#include "census/referents.h"
#include "profile/profile.h"

struct path {
	uint32_t parent, depth; /* NO_ID for a root */
	uint32_t text, same_as; /* a path that repeats itself is folded onto an earlier one */
	int64_t count, bytes;   /* of the sought objects that it ends in */
};

struct paths {
	struct reader *reader;
	struct table nodes, texts, steps;
};

void paths_init(struct paths *paths, struct reader *reader);
void paths_deinit(struct paths *paths);
size_t paths_bytes(const struct paths *paths);

uint32_t paths_root(struct paths *paths, const char *name);

/* The path that goes on from `parent` through one of `holder`'s links. */
uint32_t paths_step(struct paths *paths, uint32_t parent, const struct python_type *holder, struct link link);

static inline struct path *paths_at(const struct paths *paths, uint32_t id)
{
	return table_value(&paths->nodes, id);
}

/* Its frames, from the root. */
void paths_spell(const struct paths *paths, uint32_t id, struct profile *profile, id_vec *frames);
