#include "allocators/glibc/glibc.h"

#include "allocators/glibc/caches.h"
#include "base/text.h"

/*
 * Any data may look like a header, and the pointers in a false block would no longer be roots. The program
 * may have protected a part of a true one, so permissions do not matter.
 */
static void find_room(struct glibc *glibc)
{
	struct bulk *bulk = glibc->walk->bulk;
	scoped_vec span_vec taken = { 0 };
	vec_each (span, &glibc->walk->claimed)
		vec_push(&taken, *span);
	vec_each (region, &bulk->space->regions)
		bulk_list_variables(bulk, region, &taken);
	spans_normalize(&taken);
	vec_each (mapping, &bulk->maps.mappings)
		if (!mapping->inode && !text_equal(mapping->path, "[stack]") &&
		    !(mapping->end >> ADDRESS_BITS))
			spans_complement(&taken, (struct span){ mapping->start, mapping->end }, &glibc->room);
}

void glibc_init(struct glibc *glibc, struct heap_walk *walk)
{
	*glibc = (struct glibc){ walk, .steps_left = walk->bytes_in_all / CHUNK_ALIGNMENT };
	glibc_arenas_find(&glibc->arenas, walk);
	vec_each (arena, &glibc->arenas.all)
		vec_push(&walk->claimed, arena->span);
	vec_each (segment, &glibc->arenas.segments)
		vec_push(&walk->claimed, (struct span){ segment->base, segment->span.end });
	find_room(glibc);
}

void glibc_deinit(struct glibc *glibc)
{
	glibc_arenas_deinit(&glibc->arenas);
	vec_deinit(&glibc->room);
}

/* Its end, or 0. From glibc 2.43 its size leaves out a last header. */
static uint64_t end_of_mapped(const struct bulk *bulk, uint64_t chunk, struct span room,
			      struct chunk_header header)
{
	enum { HUGE_PAGE_FLAG = 1 };
	uint64_t end = chunk + chunk_size(header), whole = round_up(end, bulk->space->page_bytes);
	bool is_chunk = (header.size_and_flags & CHUNK_FLAGS) == CHUNK_MAPPED &&
			(header.previous_size & ~(uint64_t)HUGE_PAGE_FLAG) == chunk - room.start &&
			!(chunk_size(header) >> ADDRESS_BITS) && chunk_size(header) >= CHUNK_LEAST_BYTES &&
			(whole == end || whole == end + CHUNK_HEADER_BYTES);
	return is_chunk && whole <= room.end ? end : 0;
}

/* memalign leaves the first header as it was, and writes the true one before the aligned block. */
static struct span find_mapped_chunk(struct bulk *bulk, struct span room, struct chunk_header header)
{
	uint64_t page = room.start;
	struct span chunk = { page, end_of_mapped(bulk, page, room, header) };
	for (uint64_t alignment = CHUNK_LEAST_BYTES; page + alignment < chunk.end; alignment *= 2) {
		uint64_t first = round_up(page + CHUNK_HEADER_BYTES, alignment) - CHUNK_HEADER_BYTES;
		for (uint64_t at = first; at <= first + (first - page < CHUNK_LEAST_BYTES ? alignment : 0);
		     at += alignment)
			if (at < chunk.end && vec_find_range(&bulk->committed, at) &&
			    bulk_read(bulk, at, &header, sizeof header) &&
			    end_of_mapped(bulk, at, room, header))
				return (struct span){ at, end_of_mapped(bulk, at, room, header) };
	}
	return chunk;
}

/* Where the break cannot grow, the main arena goes on in mappings that nothing records. */
static uint64_t take_segment(struct glibc *glibc, struct span room)
{
	struct segment segment = glibc->arenas.scattered;
	if (!segment.top_field || !glibc->steps_left)
		return 0;
	segment.base = room.start;
	segment.span = room;
	uint64_t steps = glibc->walk->steps;
	segment.span.end = chunks_find_end(glibc->walk, &segment);
	glibc->steps_left -= MIN(glibc->steps_left, glibc->walk->steps - steps);
	if (segment.span.end)
		vec_push(&glibc->arenas.segments, segment);
	return segment.span.end;
}

/* A heap of an arena that was not found begins with that arena's address, just past the start of another. */
static uint64_t take_lost_heap(struct glibc *glibc, struct span room, uint64_t arena)
{
	enum { HEADER_LIMIT_BYTES = 64 };
	uint64_t size = bulk_word(glibc->walk->bulk, room.start + 2 * sizeof size);
	if (!arena || arena % HEAP_LIMIT_BYTES > HEADER_LIMIT_BYTES || !size || size % MIN_PAGE_BYTES ||
	    size > MIN(span_size(room), HEAP_LIMIT_BYTES))
		return 0;
	heap_walk_add(glibc->walk, &(struct heap_part){ { room.start, room.start + size },
							PART_UNREAD,
							ALLOCATOR_GLIBC,
							.arena = ARENA_NONE });
	return room.start + size;
}

uint64_t glibc_take_mapping(struct glibc *glibc, uint64_t page, const uint8_t head[CHUNK_HEADER_BYTES])
{
	struct chunk_header header;
	memcpy(&header, head, sizeof header);
	const struct span *around = vec_find_range(&glibc->room, page);
	if (!glibc->arenas.all.count || !around)
		return 0;
	struct span room = { page, around->end };
	if (!header.previous_size && (header.size_and_flags & CHUNK_FLAGS) == CHUNK_PREVIOUS_IN_USE)
		return take_segment(glibc, room);
	if (glibc->arenas.ring_is_broken && page % HEAP_LIMIT_BYTES == 0 && header.previous_size)
		return take_lost_heap(glibc, room, header.previous_size);
	struct span chunk = find_mapped_chunk(glibc->walk->bulk, room, header);
	if (!chunk.end)
		return 0;
	uint64_t end = round_up(chunk.end, glibc->walk->bulk->space->page_bytes);
	uint64_t usable_end = chunk.end < end ? chunk.end + sizeof(uint64_t) : end;
	heap_walk_add(glibc->walk,
		      &(struct heap_part){ { page, end },
					   PART_IN_USE,
					   ALLOCATOR_GLIBC,
					   ARENA_MAPPED,
					   .block = { chunk.start + CHUNK_HEADER_BYTES, usable_end } });
	return end;
}

struct classifier {
	struct chunk_visitor visitor;
	struct heap_walk *walk;
	word_vec cached;
};

static void classify(struct chunk_visitor *visitor, struct heap_part *part)
{
	struct classifier *classifier = (struct classifier *)visitor;
	if (part->use == PART_IN_USE &&
	    glibc_is_cached(classifier->walk->bulk, &classifier->cached, part->block.start)) {
		part->use = PART_FREE;
		part->block = (struct span){ 0 };
	}
	heap_walk_add(classifier->walk, part);
}

void glibc_walk_arenas(struct glibc *glibc)
{
	struct classifier classifier = { { classify }, .walk = glibc->walk };
	glibc_list_cached(glibc->walk, &glibc->arenas, &classifier.cached);
	vec_each (segment, &glibc->arenas.segments) {
		heap_walk_add(glibc->walk, &(struct heap_part){ { segment->base, segment->span.start },
								PART_OVERHEAD,
								ALLOCATOR_GLIBC,
								.arena = segment->arena });
		chunks_walk(glibc->walk, segment, &classifier.visitor);
	}
	vec_deinit(&classifier.cached);
}
