#include "allocators/pymalloc.h"

enum { POOLS_IN_ARENA = 64 };

static uint64_t add(struct pymalloc *pymalloc, enum part_use use, uint64_t start, uint64_t end)
{
	heap_walk_add(pymalloc->walk,
		      &(struct heap_part){ { start, end }, use, ALLOCATOR_PYMALLOC, .arena = ARENA_NONE });
	return end;
}

/* The newest arena has pools with no header yet. One pool is lost to alignment, as a rule. */
void pymalloc_end_arena(struct pymalloc *pymalloc)
{
	if (pymalloc->pools.end)
		add(pymalloc, PART_FREE, pymalloc->pools.end,
		    pymalloc->pools.start + (uint64_t)(POOLS_IN_ARENA - 1) * pool_size_in(pymalloc->version));
	pymalloc->pools = (struct span){ 0 };
}

uint64_t pymalloc_take_pool(struct pymalloc *pymalloc, uint64_t address,
			    const uint8_t head[POOL_HEADER_BYTES])
{
	uint32_t size = pool_size_in(pymalloc->version);
	struct pool pool;
	if (address % size || !pool_parse(&pool, head, address, size))
		return 0;
	uint64_t end = address + size, arena_bytes = (uint64_t)POOLS_IN_ARENA * size;
	if (address - pymalloc->pools.start >= arena_bytes)
		pymalloc_end_arena(pymalloc);
	if (!pymalloc->pools.end || pool.arena != pymalloc->arena)
		pymalloc->pools.start = address;
	pymalloc->arena = pool.arena;
	pymalloc->pools.end = end;
	if (!pool.used)
		return add(pymalloc, PART_FREE, address, end);
	/* Only the sums matter, so the blocks in use are taken to be the first. */
	uint64_t at = add(pymalloc, PART_OVERHEAD, address, address + POOL_HEADER_BYTES);
	uint64_t blocks_end = end - (end - at) % pool.block_size;
	at = add(pymalloc, PART_IN_USE, at, at + (uint64_t)pool.used * pool.block_size);
	add(pymalloc, PART_FREE, at, blocks_end);
	return add(pymalloc, PART_OVERHEAD, blocks_end, end);
}
