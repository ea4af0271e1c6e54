/* The blocks in jemalloc's thread caches. They are free, but keep their contents and their slab's bit. */
#pragma once

#include "allocators/jemalloc/extents.h"

struct jemalloc_caches {
	word_vec blocks; /* in order */
	word_vec stacks; /* in order: an address in each array that lists them, which is a block itself */
};

/* Searches the memory that is not claimed, where the threads' own variables are. Claim the extents first. */
void jemalloc_caches_find(struct jemalloc_caches *caches, struct heap_walk *walk,
			  const struct jemalloc_extents *extents);
void jemalloc_caches_deinit(struct jemalloc_caches *caches);
