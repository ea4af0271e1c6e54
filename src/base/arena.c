#include "base/arena.h"

enum { FIRST_BLOCK_BYTES = 256, LARGEST_BLOCK_BYTES = 1 << 20 };

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
	size_t bytes = round_up(count * size, sizeof(uint64_t));
	if (!arena->next || bytes > arena->left) {
		arena->left = MAX(bytes, MIN(MAX(arena->total, FIRST_BLOCK_BYTES), LARGEST_BLOCK_BYTES));
		arena->next = allocate(1, arena->left);
		arena->total += arena->left;
		vec_push(&arena->blocks, arena->next);
	}
	arena->next += bytes;
	arena->left -= bytes;
	return arena->next - bytes;
}

void arena_deinit(struct arena *arena)
{
	vec_each (block, &arena->blocks)
		free(*block);
	free(arena->blocks.items);
	*arena = (struct arena){ 0 };
}
