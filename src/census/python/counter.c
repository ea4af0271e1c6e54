#include "census/python/counter.h"

#include "allocators/pool.h"
#include "census/python/arrays.h"

enum { WORD = sizeof(uint64_t), ALIGNMENT = 16, LINK_FLAGS = 3, SCAN_STEP_BYTES = MIN_PAGE_BYTES };

enum page_use counter_page_use(struct counter *counter, struct zone *zone, uint64_t address)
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
	return zone && counter_page_use(counter, zone, address) == PAGE_OTHER ? zone : NULL;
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

static void add_findings(struct census *census, const struct python_type *type, uint64_t room,
			 const struct extent *extent)
{
	uint64_t in_block =
		extent->own + (census->memory.reader.layout->version >= 313 ? span_size(extent->values) : 0);
	/* The end of a large block is as a rule not resident. */
	if (room > in_block && room - in_block < MIN_PAGE_BYTES)
		census->findings.rounding += room - in_block;
	uint64_t outside = extent->bytes - type->prefix_size - in_block;
	if (room && outside <= BLOCK_LIMIT_BYTES)
		census->findings.rounding += round_up(outside, ALIGNMENT) - outside;
	if (extent->data.end > extent->data.start && span_size(extent->data) >= MIN_PAGE_BYTES)
		census->findings.untouched +=
			span_size(extent->data) - spans_overlap(&census->memory.bulk.committed, extent->data);
	census->partial_count += extent->is_partial;
}

bool counter_add(struct counter *counter, struct python_type *type, uint64_t object, uint64_t room,
		 struct extent *extent)
{
	if (!census_measure(counter->census, type, object, room, extent))
		return false;
	add_to_type(counter, type, object, extent, 1);
	/* A class may hold objects though it has no instance. */
	if (type->shape == SHAPE_TYPE)
		types_find(counter->types, object);
	add_findings(counter->census, type, room, extent);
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

/*
 * In glibc's fast bins a dead object keeps its type, and its count is a link to the next, mixed with its own
 * address. Where the heap lies below 4 GiB that passes for a count.
 */
static bool is_in_fast_bin(struct counter *counter, uint64_t address, const struct writable *mapping)
{
	enum { MIXING_SHIFT = 12 };
	if (address >> 31 || *mapping->file)
		return false;
	uint64_t next = read_word(counter->reader, address, 0) ^ address >> MIXING_SHIFT;
	return !next || (next % ALIGNMENT == 0 && next >= mapping->start && next < mapping->end);
}

void counter_follow(struct counter *counter, uint64_t address)
{
	struct zone *zone = zone_outside_pools(counter, address);
	if (!zone || !marks_set(&counter->census->marks, zone, address))
		return;
	struct python_type *type = types_of_object(counter->types, address);
	const struct writable *mapping =
		type ? vec_find_range(&counter->census->memory.writable, address) : NULL;
	struct extent extent;
	if (!mapping || is_in_fast_bin(counter, address, mapping) ||
	    !extent_of(counter->types, type, address, 0, &extent) ||
	    (extent.own > mapping->end - address && !*mapping->file) ||
	    !counter_add(counter, type, address, 0, &extent) || type->is_leaf)
		return;
	vec_push(&counter->pending, (struct span){ address - type->prefix_size, address + extent.own });
	if (type->collected && counter->types->gc_header_size)
		vec_push(&counter->links, address - counter->types->gc_header_size);
}

static void follow_item(void *counter, uint64_t address)
{
	counter_follow(counter, address);
}

void counter_follow_words(struct counter *counter, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + WORD <= size; at += WORD)
		if (word_at(bytes + at) >= MIN_PAGE_BYTES)
			counter_follow(counter, word_at(bytes + at));
}

void counter_follow_links(struct counter *counter, uint64_t next, uint64_t previous)
{
	if (!next)
		return;
	counter_follow(counter, (next & ~(uint64_t)LINK_FLAGS) + counter->types->gc_header_size);
	counter_follow(counter, (previous & ~(uint64_t)LINK_FLAGS) + counter->types->gc_header_size);
}

bool counter_may_go_on(struct counter *counter, double done, struct error *err)
{
	size_t bookkeeping = counter->pending.capacity * sizeof *counter->pending.items +
			     (counter->links.capacity + counter->arrays.capacity) * WORD;
	return census_may_go_on(counter->census, "counting objects", done, bookkeeping, err);
}

bool counter_drain(struct counter *counter, double done, struct error *err)
{
	enum { CHECK_EVERY = 4096 };
	uint8_t bytes[SCAN_STEP_BYTES];
	for (size_t step = 0; counter->pending.count || counter->links.count || counter->arrays.count;
	     step++) {
		if (step % CHECK_EVERY == 0 && !counter_may_go_on(counter, done, err))
			return false;
		if (counter->arrays.count) {
			numpy_array_visit_objects(counter->types,
						  counter->arrays.items[--counter->arrays.count], follow_item,
						  counter);
			continue;
		}
		if (!counter->pending.count) {
			uint64_t header = counter->links.items[--counter->links.count];
			counter_follow_links(counter, read_word(counter->reader, header, 0),
					     read_word(counter->reader, header, WORD));
			continue;
		}
		struct span *span = &vec_last(&counter->pending);
		size_t size = MIN(span->end - span->start, sizeof bytes);
		bool readable = vec_find_range(&counter->census->memory.writable, span->start) &&
				counter->reader->read(counter->reader, span->start, bytes, size);
		span->start += size;
		counter->pending.count -= !readable || span->start >= span->end;
		counter_follow_words(counter, bytes, readable ? size : 0);
	}
	return counter_may_go_on(counter, done, err);
}
