/* The pools in which CPython keeps every block of up to 512 bytes. They are known by their headers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { POOL_HEADER_BYTES = 48, POOL_LIMIT_BYTES = 16 << 10, BLOCK_LIMIT_BYTES = 512 };

struct pool {
	uint32_t block_size, carved; /* `carved` blocks have been handed out at some time */
	uint32_t used, arena;
	uint64_t first_free;
};

static inline uint32_t pool_size_in(int version)
{
	return version >= 310 ? POOL_LIMIT_BYTES : 4 << 10;
}

bool pool_parse(struct pool *pool, const uint8_t header[POOL_HEADER_BYTES], uint64_t address,
		uint32_t pool_size);

/* Sets a flag for each block on the free list. `bytes` are the pool's, up to its last carved block. */
void pool_mark_free(const struct pool *pool, const uint8_t *bytes, uint64_t address, bool *is_free);
