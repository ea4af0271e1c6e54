/* CPython's arenas, from the headers of their pools. */
#pragma once

#include "allocators/pool.h"
#include "allocators/walk.h"

struct pymalloc {
	struct heap_walk *walk;
	int version;
	uint32_t arena;    /* the number of the last pool's */
	struct span pools; /* of that arena, so far */
};

/* Call it in order of address. Returns the pool's end, or 0 if there is none there. */
uint64_t pymalloc_take_pool(struct pymalloc *pymalloc, uint64_t address,
			    const uint8_t head[POOL_HEADER_BYTES]);

/* Call it after the last pool. */
void pymalloc_end_arena(struct pymalloc *pymalloc);
