/* Many small allocations that end together. */
#pragma once

#include "base/vec.h"

struct arena {
	VEC(void *) blocks;
	char *next;
	size_t left, total;
};

/* Zeroed. */
void *arena_allocate(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void arena_deinit(struct arena *arena);
#define scoped_arena scoped(arena_deinit) struct arena
