#include "census/python/count.h"

#include "allocators/pool.h"
#include "census/python/roots.h"

enum {
	WORD = sizeof(uint64_t),
	ALIGNMENT = 16,
	LINK_FLAGS = 3,
	CHUNK_FLAGS = 7,
	SCAN_STEP_BYTES = MIN_PAGE_BYTES
};

struct counter {
	struct census *census;
	struct reader *reader;
	struct types *types;
	uint32_t pool_size;
	span_vec pending; /* words outside the pools that have yet to be followed */
	word_vec links;   /* collector headers, likewise */
};

static enum page_use use_of(struct counter *counter, struct zone *zone, uint64_t address)
{
	uint8_t *use = zone_page(zone, address), header[POOL_HEADER_BYTES];
	uint64_t start = address - address % counter->pool_size;
	if (*use == PAGE_UNKNOWN)
		*use = counter->reader->read(counter->reader, start, header, sizeof header) &&
				       pool_parse(&(struct pool){ 0 }, header, start, counter->pool_size)
			       ? PAGE_POOL
			       : PAGE_OTHER;
	return *use;
}

/* The zone of an address that is writable and in no pool. */
static struct zone *zone_outside_pools(struct counter *counter, uint64_t address)
{
	struct zone *zone = address % WORD || address >> ADDRESS_BITS
				    ? NULL
				    : marks_zone(&counter->census->marks, address);
	return zone && use_of(counter, zone, address) == PAGE_OTHER ? zone : NULL;
}

static void add_to_type(struct counter *counter, struct python_type *type, uint64_t object,
			const struct extent *extent, int sign)
{
	type = types_listed(counter->types, type, object);
	type->count += sign;
	type->bytes += sign * (int64_t)extent->bytes;
}

static bool count_object(struct counter *counter, struct python_type *type, uint64_t object, uint64_t room,
			 struct extent *extent)
{
	if (!extent_of(counter->types, type, object, room, extent))
		return false;
	add_to_type(counter, type, object, extent, 1);
	/* A class may hold objects though it has no instance. */
	if (type->shape == SHAPE_TYPE)
		types_find(counter->types, object);
	/* A buffer in a pool is followed with the rest of that pool. */
	if (extent->buffer.end > extent->buffer.start && zone_outside_pools(counter, extent->buffer.start))
		vec_push(&counter->pending, extent->buffer);
	/* From 3.15 a bytearray keeps its data in a bytes object, which is counted in it already. */
	if (type->shape == SHAPE_BYTEARRAY && counter->reader->layout->bytearray_buffer &&
	    extent->bytes > extent->own + type->prefix_size) {
		uint64_t buffer =
			read_word(counter->reader, object, counter->reader->layout->bytearray_buffer);
		struct python_type *bytes = types_of_object(counter->types, buffer);
		struct extent inner;
		if (bytes && extent_of(counter->types, bytes, buffer, 0, &inner))
			add_to_type(counter, bytes, buffer, &inner, -1);
	}
	return true;
}

static void follow(struct counter *counter, uint64_t address)
{
	struct zone *zone = zone_outside_pools(counter, address);
	if (!zone || !marks_set(&counter->census->marks, zone, address))
		return;
	struct python_type *type = types_of_object(counter->types, address);
	const struct writable *mapping =
		type ? vec_find_range(&counter->census->memory.writable, address) : NULL;
	struct extent extent;
	if (!mapping || !extent_of(counter->types, type, address, 0, &extent) ||
	    (extent.own > mapping->end - address && !*mapping->file) ||
	    !count_object(counter, type, address, 0, &extent) || type->is_leaf)
		return;
	vec_push(&counter->pending, (struct span){ address - type->prefix_size, address + extent.own });
	if (type->collected)
		vec_push(&counter->links, address - counter->types->gc_header_size);
}

static void follow_words(struct counter *counter, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + WORD <= size; at += WORD)
		if (word_at(bytes + at) >= MIN_PAGE_BYTES)
			follow(counter, word_at(bytes + at));
}

static void follow_links(struct counter *counter, uint64_t next, uint64_t previous)
{
	if (!next)
		return;
	follow(counter, (next & ~(uint64_t)LINK_FLAGS) + counter->types->gc_header_size);
	follow(counter, (previous & ~(uint64_t)LINK_FLAGS) + counter->types->gc_header_size);
}

/* A block holds an object after a prefix that its type explains, a dead one on a free list, or a buffer. */
static void count_block(struct counter *counter, const uint8_t *bytes, uint64_t address, uint32_t size)
{
	uint32_t gc = counter->types->gc_header_size, prefixes[] = { 0, gc, gc + 2 * WORD };
	bool has_managed = counter->reader->layout->managed_dict;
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
		if (!count_object(counter, type, address + prefixes[i], size - prefixes[i], &extent))
			continue;
		if (type->is_leaf)
			return;
		if (type->collected)
			follow_links(counter, word_at(bytes + prefixes[i] - gc),
				     word_at(bytes + prefixes[i] - gc + WORD));
		break;
	}
	follow_words(counter, bytes, size);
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
		uint64_t chunk =
			read_word(reader, object - type->prefix_size, -WORD) & ~(uint64_t)CHUNK_FLAGS;
		if (chunk - type->prefix_size - extent.own <= MIN_PAGE_BYTES + 2 * ALIGNMENT ||
		    (old && type->shape == SHAPE_PLAIN))
			follow(counter, object);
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
		if (!zone || use_of(counter, zone, address) != PAGE_POOL)
			search_chunks(counter, at, address, end - address);
		else if (address % counter->pool_size == 0 &&
			 pool_parse(&pool, at, address, counter->pool_size) && pool.used) {
			pool.carved = MIN(pool.carved,
					  (uint32_t)(end - address - POOL_HEADER_BYTES) / pool.block_size);
			count_pool(counter, &pool, at, address);
		}
	}
}

static bool may_go_on(struct counter *counter, double done, struct error *err)
{
	size_t bookkeeping =
		counter->pending.capacity * sizeof *counter->pending.items + counter->links.capacity * WORD;
	return census_may_go_on(counter->census, "counting objects", done, bookkeeping, err);
}

static bool drain(struct counter *counter, double done, struct error *err)
{
	enum { CHECK_EVERY = 4096 };
	uint8_t bytes[SCAN_STEP_BYTES];
	for (size_t step = 0; counter->pending.count || counter->links.count; step++) {
		if (step % CHECK_EVERY == 0 && !may_go_on(counter, done, err))
			return false;
		if (!counter->pending.count) {
			uint64_t header = counter->links.items[--counter->links.count];
			follow_links(counter, read_word(counter->reader, header, 0),
				     read_word(counter->reader, header, WORD));
			continue;
		}
		struct span *span = &vec_last(&counter->pending);
		size_t size = MIN(span->end - span->start, sizeof bytes);
		bool readable = vec_find_range(&counter->census->memory.writable, span->start) &&
				counter->reader->read(counter->reader, span->start, bytes, size);
		span->start += size;
		counter->pending.count -= !readable || span->start >= span->end;
		follow_words(counter, bytes, readable ? size : 0);
	}
	return may_go_on(counter, done, err);
}

static void add_root(void *counter, struct span span, const char *file)
{
	(void)file;
	vec_push(&((struct counter *)counter)->pending, span);
}

static bool count_all(struct counter *counter, struct error *err)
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
			if (!may_go_on(counter, done / total, err))
				return false;
		}
	}
	visit_native_roots(counter->census, add_root, counter);
	return drain(counter, 1, err);
}

bool count_objects(struct census *census, struct error *err)
{
	struct reader *reader = &census->memory.reader;
	struct counter counter = { .census = census,
				   .reader = reader,
				   .types = &census->types,
				   .pool_size = pool_size_in(reader->layout->version) };
	bool counted = count_all(&counter, err);
	vec_deinit(&counter.pending);
	vec_deinit(&counter.links);
	return counted;
}
