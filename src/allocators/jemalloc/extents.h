/*
 * jemalloc 5 keeps a record for each extent: a slab of small blocks, one large block, or free pages. A radix
 * tree, whose root is among its variables, leads from each page to the record.
 */
#pragma once

#include "allocators/walk.h"

enum { SIZE_CLASS_LIMIT = 256, SLAB_BITMAP_AT = 64 };

struct extent_place {
	struct span span;
	uint64_t record;
};

struct jemalloc_extent {
	struct span span;
	uint64_t first_block, block_bytes; /* the second is 0 if the extent is free */
	uint32_t arena;
	bool is_slab;
};

struct jemalloc_extents {
	uint64_t sizes[SIZE_CLASS_LIMIT];
	size_t size_count;
	unsigned page_bits;
	bool is_before_5_3;
	VEC(struct extent_place) places; /* in order, with no overlap */
	span_vec metadata;               /* the blocks that hold the records and the tree */
};

/* False if the process has no jemalloc at work, or one of another layout. Deinitialise it in any case. */
must_check bool jemalloc_extents_find(struct jemalloc_extents *extents, struct heap_walk *walk);
void jemalloc_extents_deinit(struct jemalloc_extents *extents);

/* False if it has been split or merged since it was found. */
must_check bool jemalloc_extent_read(const struct jemalloc_extents *extents, struct bulk *bulk,
				     const struct extent_place *place, struct jemalloc_extent *extent);
