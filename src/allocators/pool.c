#include "allocators/pool.h"

#include <string.h>

struct header {
	uint32_t used, padding;
	uint64_t first_free, next, previous;
	uint32_t arena, size_class, next_offset, last_offset;
};

bool pool_parse(struct pool *pool, const uint8_t bytes[POOL_HEADER_BYTES], uint64_t address,
		uint32_t pool_size)
{
	struct header header;
	memcpy(&header, bytes, sizeof header);
	uint64_t size = (uint64_t)pool_size - header.last_offset, step = (uint64_t)header.size_class + 1;
	/* Blocks were aligned to 8 bytes before 2.7.17 and 3.7.4. */
	if (size > BLOCK_LIMIT_BYTES || (size != 16 * step && size != 8 * step) ||
	    header.next_offset > pool_size || header.next_offset <= POOL_HEADER_BYTES ||
	    (header.next_offset - POOL_HEADER_BYTES) % size ||
	    (header.first_free && header.first_free - address >= pool_size))
		return false;
	*pool = (struct pool){ (uint32_t)size, (uint32_t)((header.next_offset - POOL_HEADER_BYTES) / size),
			       header.used, header.arena, header.first_free };
	return header.used <= pool->carved;
}

void pool_mark_free(const struct pool *pool, const uint8_t *bytes, uint64_t address, bool *is_free)
{
	memset(is_free, 0, pool->carved);
	for (uint64_t block = pool->first_free; block;) {
		uint64_t offset = block - address - POOL_HEADER_BYTES, index = offset / pool->block_size;
		if (offset % pool->block_size || index >= pool->carved || is_free[index])
			return;
		is_free[index] = true;
		memcpy(&block, bytes + POOL_HEADER_BYTES + offset, sizeof block);
	}
}
