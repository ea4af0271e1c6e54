#include "census/python/pools.h"

#include "allocators/pool.h"

enum { WORD = sizeof(uint64_t), ALIGNMENT = 16, CHUNK_FLAGS = 7 };

/* A block holds an object after a prefix that its type explains, a dead one on a free list, or a buffer. */
static void count_block(struct counter *counter, const uint8_t *bytes, uint64_t address, uint32_t size)
{
	uint32_t gc = counter->types->gc_header_size, prefixes[] = { 0, gc, gc + 2 * WORD };
	bool has_managed = counter->reader->layout->managed_dict;
	uint32_t skipped = size > 2 * WORD ? debug_header_size(word_at(bytes + WORD)) : 0;
	bytes += skipped;
	address += skipped;
	size -= skipped;
	for (size_t i = 0; i < COUNT_OF(prefixes) - !has_managed && prefixes[i] + 2 * WORD <= size; i++) {
		uint64_t count = word_at(bytes + prefixes[i]), claimed = word_at(bytes + prefixes[i] + WORD);
		bool alive = types_believe_count(counter->types, count);
		/* Dead ones must be known too, or their fields would be tried as a header. */
		struct python_type *type = alive || i == 1 ? types_find(counter->types, claimed) : NULL;
		if (!type || type->prefix_size != prefixes[i])
			continue;
		struct extent extent;
		if (!alive)
			return;
		if (!counter_add(counter, type, address + prefixes[i], size - prefixes[i], &extent))
			continue;
		if (type->is_leaf)
			return;
		if (type->collected)
			counter_follow_links(counter, word_at(bytes + prefixes[i] - gc),
					     word_at(bytes + prefixes[i] - gc + WORD));
		break;
	}
	counter_follow_words(counter, bytes, size);
}

static void count_pool(struct counter *counter, const struct pool *pool, const uint8_t *bytes,
		       uint64_t address)
{
	bool is_free[POOL_LIMIT_BYTES / WORD];
	pool_mark_free(pool, bytes, address, is_free);
	for (uint32_t i = 0, at = POOL_HEADER_BYTES; i < pool->carved; i++, at += pool->block_size)
		if (!is_free[i])
			count_block(counter, bytes + at, address + at, pool->block_size);
}

/*
 * Nothing refers to a leaked string or untracked tuple, but glibc's size word before it vouches for it.
 * 2.7 keeps ints and floats in blocks of their own, where a dead one loses its type.
 */
static void search_chunks(struct counter *counter, const uint8_t *bytes, uint64_t address, size_t size)
{
	/* A higher count is likelier to be the link of a freed chunk. */
	enum { COUNT_LIMIT = 1 << 20, BUILT_IN_REACH_BYTES = 4 << 20 };
	struct reader *reader = counter->reader;
	bool old = reader->layout->version == 207;
	uint64_t built_ins = reader->symbols[SYMBOL_TYPE_TYPE] - BUILT_IN_REACH_BYTES;
	size_t step = counter->types->gc_header_size % ALIGNMENT || old ? WORD : ALIGNMENT;
	for (size_t at = 0; at < size; at += step) {
		uint64_t object = address + at;
		if ((uint32_t)word_at(bytes + at) - 1 >= COUNT_LIMIT)
			continue;
		uint64_t claimed = at + WORD < size ? word_at(bytes + at + WORD) : type_of(reader, object);
		const struct python_type *type = claimed - built_ins < 2 * (uint64_t)BUILT_IN_REACH_BYTES
							 ? types_find(counter->types, claimed)
							 : NULL;
		struct extent extent;
		if (!type || !(type->is_leaf || type->shape == SHAPE_TUPLE) ||
		    !extent_of(counter->types, type, object, 0, &extent))
			continue;
		uint64_t before = read_word(reader, object - type->prefix_size, -WORD),
			 chunk = before & ~(uint64_t)CHUNK_FLAGS;
		if (chunk - type->prefix_size - extent.own <= MIN_PAGE_BYTES + 2 * ALIGNMENT ||
		    debug_header_size(before) || (old && type->shape == SHAPE_PLAIN))
			counter_follow(counter, object);
	}
}

static void count_window(struct counter *counter, const uint8_t *bytes, struct span window)
{
	for (uint64_t address = window.start, end; address < window.end; address = end) {
		const uint8_t *at = bytes + (address - window.start);
		end = MIN(window.end, round_up(address + 1, counter->pool_size));
		struct zone *zone = marks_zone(&counter->census->marks, address);
		struct pool pool;
		/* What was taken for other memory, and counted as such, stays so. */
		if (!zone || counter_page_use(counter, zone, address) != PAGE_POOL)
			search_chunks(counter, at, address, end - address);
		else if (address % counter->pool_size == 0 &&
			 pool_parse(&pool, at, address, counter->pool_size) && pool.used) {
			pool.carved = MIN(pool.carved,
					  (uint32_t)(end - address - POOL_HEADER_BYTES) / pool.block_size);
			count_pool(counter, &pool, at, address);
		}
	}
}

bool count_pools(struct counter *counter, struct error *err)
{
	struct census_memory *memory = &counter->census->memory;
	double total = (double)spans_size(&memory->bulk.committed), done = 0;
	vec_each (span, &memory->bulk.committed) {
		for (uint64_t start = span->start, end; start < span->end; start = end) {
			end = MIN(span->end, round_up(start + 1, BULK_WINDOW_BYTES));
			struct span window = { start, end };
			const uint8_t *bytes = bulk_window(&memory->bulk, &window);
			count_window(counter, bytes, window);
			done += (double)(end - start);
			if (!counter_may_go_on(counter, done / total, err))
				return false;
		}
	}
	return true;
}
