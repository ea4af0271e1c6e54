#include "census/python/count.h"

#include "allocators/pool.h"
#include "allocators/segment.h"
#include "census/python/arrays.h"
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
	span_vec pending;  /* words outside the pools that have yet to be followed */
	word_vec links;    /* collector headers, likewise */
	word_vec arrays;   /* NumPy's, likewise */
	span_vec segments; /* without the GIL, these take the place of the pools */
};

static enum page_use use_of(struct counter *counter, struct zone *zone, uint64_t address)
{
	uint8_t *use = zone_page(zone, address), header[POOL_HEADER_BYTES];
	uint64_t start = address - address % counter->pool_size;
	if (*use == PAGE_UNKNOWN && counter->reader->layout->free_threaded)
		*use = vec_find_range(&counter->segments, address) ? PAGE_POOL : PAGE_OTHER;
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

/* A buffer in a pool is followed with the rest of that pool. */
static void add_buffer(struct counter *counter, struct span buffer)
{
	if (buffer.end > buffer.start &&
	    (counter->segments.count || zone_outside_pools(counter, buffer.start)))
		vec_push(&counter->pending, buffer);
}

static void add_findings(struct census *census, uint64_t object, uint64_t room, const struct extent *extent)
{
	uint64_t in_block =
		extent->own + (extent->values.start == object + extent->own ? span_size(extent->values) : 0);
	/* The end of a large block is as a rule not resident. */
	if (room > in_block && room - in_block < MIN_PAGE_BYTES)
		census->findings.rounding += room - in_block;
	if (extent->data.end > extent->data.start && span_size(extent->data) >= MIN_PAGE_BYTES)
		census->findings.untouched +=
			span_size(extent->data) - spans_overlap(&census->memory.bulk.committed, extent->data);
	census->partial_count += extent->is_partial;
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
	add_findings(counter->census, object, room, extent);
	add_buffer(counter, extent->buffer);
	add_buffer(counter, extent->values);
	if (type->shape == SHAPE_NUMPY_ARRAY && span_size(extent->data))
		vec_push(&counter->arrays, object);
	if (type->shape == SHAPE_GREENLET)
		greenlet_frames_add(&counter->census->greenlets, object);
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
	if (type->collected && counter->types->gc_header_size)
		vec_push(&counter->links, address - counter->types->gc_header_size);
}

static void follow_item(void *counter, uint64_t address)
{
	follow(counter, address);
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

/* With -X dev or PYTHONMALLOC=debug, a block begins with its size, a letter and a guard. */
static uint32_t debug_header_size(uint64_t second_word)
{
	return second_word == (UINT64_C(0xfdfdfdfdfdfdfd00) | 'o') ||
			       second_word == (UINT64_C(0xfbfbfbfbfbfbfb00) | 'o')
		       ? 2 * WORD
		       : 0;
}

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
		uint64_t before = read_word(reader, object - type->prefix_size, -WORD),
			 chunk = before & ~(uint64_t)CHUNK_FLAGS;
		if (chunk - type->prefix_size - extent.own <= MIN_PAGE_BYTES + 2 * ALIGNMENT ||
		    debug_header_size(before) || (old && type->shape == SHAPE_PLAIN))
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
	size_t bookkeeping = counter->pending.capacity * sizeof *counter->pending.items +
			     (counter->links.capacity + counter->arrays.capacity) * WORD;
	return census_may_go_on(counter->census, "counting objects", done, bookkeeping, err);
}

static bool drain(struct counter *counter, double done, struct error *err)
{
	enum { CHECK_EVERY = 4096 };
	uint8_t bytes[SCAN_STEP_BYTES];
	for (size_t step = 0; counter->pending.count || counter->links.count || counter->arrays.count;
	     step++) {
		if (step % CHECK_EVERY == 0 && !may_go_on(counter, done, err))
			return false;
		if (counter->arrays.count) {
			numpy_array_visit_objects(counter->types,
						  counter->arrays.items[--counter->arrays.count], follow_item,
						  counter);
			continue;
		}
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

static bool count_pools(struct counter *counter, struct error *err)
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
	return true;
}

/* The page's tag tells what its blocks hold. A dead object on one of Python's free lists has no references.
 */
static void count_page(struct counter *counter, const struct segment_page *page)
{
	struct bulk *bulk = &counter->census->memory.bulk;
	bool is_free[PAGE_BLOCK_LIMIT];
	memset(is_free, 0, page->carved);
	bulk_view(bulk, page->first_block, MIN(span_size(page->span), MIN_PAGE_BYTES << 4));
	for (enum free_list list = 0; list < FREE_LIST_COUNT; list++)
		segment_page_mark_free(page, bulk, list, is_free);
	uint32_t prefix = page->tag == TAG_COLLECTED_WITH_PREFIX ? 2 * WORD : 0;
	for (uint32_t i = 0; i < page->carved; i++) {
		if (is_free[i])
			continue;
		uint64_t block = page->first_block + i * page->block_size, end = block + page->block_size;
		uint64_t object = block + debug_header_size(read_word(counter->reader, block, WORD)) + prefix;
		struct python_type *type = object < end ? types_of_object(counter->types, object) : NULL;
		struct extent extent;
		if (type && type->prefix_size == prefix &&
		    count_object(counter, type, object, end - object, &extent) && !type->is_leaf)
			vec_push(&counter->pending, (struct span){ object - prefix, object + extent.own });
	}
}

static void list_segments(struct counter *counter, struct segment *segment)
{
	struct bulk *bulk = &counter->census->memory.bulk;
	uint64_t at = 0;
	vec_each (span, &bulk->committed)
		for (at = round_up(MAX(at, span->start), SEGMENT_BYTES); at < span->end;
		     at = round_up(at + 1, SEGMENT_BYTES))
			if (segment_read(segment, bulk, at) && !segment->is_returned) {
				vec_push(&counter->segments, segment->span);
				at = segment->span.end - 1;
			}
}

static bool count_segments(struct counter *counter, struct error *err)
{
	struct census *census = counter->census;
	scoped(segment_deinit) struct segment segment = { 0 };
	list_segments(counter, &segment);
	if (!counter->segments.count)
		return fail(err,
			    "process %d runs a free-threaded Python whose mimalloc pidprof cannot read; try "
			    "pidprof heap or pidprof maps",
			    census_job_pid(census->job));
	for (size_t i = 0; i < counter->segments.count; i++) {
		bulk_forget_cache(&census->memory.bulk);
		if (!segment_read(&segment, &census->memory.bulk, counter->segments.items[i].start))
			continue;
		census->unread_bytes += segment.unread_bytes;
		vec_each (page, &segment.pages) {
			if (!page->used || page->tag == TAG_BUFFERS)
				continue;
			count_page(counter, page);
			if (!drain(counter, (double)i / (double)counter->segments.count, err))
				return false;
		}
	}
	return true;
}

static bool count_all(struct counter *counter, struct error *err)
{
	if (!(counter->reader->layout->free_threaded ? count_segments(counter, err)
						     : count_pools(counter, err)))
		return false;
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
	vec_deinit(&counter.arrays);
	vec_deinit(&counter.segments);
	return counted;
}
