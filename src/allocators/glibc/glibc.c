#include "allocators/glibc/glibc.h"

#include "allocators/glibc/caches.h"

void glibc_init(struct glibc *glibc, struct heap_walk *walk)
{
	glibc->walk = walk;
	glibc_arenas_find(&glibc->arenas, walk);
	vec_each (arena, &glibc->arenas.all)
		vec_push(&walk->claimed, arena->span);
	vec_each (segment, &glibc->arenas.segments)
		vec_push(&walk->claimed, (struct span){ segment->base, segment->span.end });
}

void glibc_deinit(struct glibc *glibc)
{
	glibc_arenas_deinit(&glibc->arenas);
}

/* Its end, or 0. From glibc 2.43 its size leaves out a last header. */
static uint64_t end_of_mapped(const struct bulk *bulk, uint64_t chunk, uint64_t page,
			      struct chunk_header header)
{
	enum { HUGE_PAGE_FLAG = 1 };
	uint64_t end = chunk + chunk_size(header), whole = round_up(end, bulk->space->page_bytes);
	bool is_chunk = (header.size_and_flags & CHUNK_FLAGS) == CHUNK_MAPPED &&
			(header.previous_size & ~(uint64_t)HUGE_PAGE_FLAG) == chunk - page &&
			!(chunk_size(header) >> ADDRESS_BITS) && chunk_size(header) >= CHUNK_LEAST_BYTES &&
			(whole == end || whole == end + CHUNK_HEADER_BYTES);
	return is_chunk && mapping_can_be_heap(vec_find_range(&bulk->maps.mappings, whole - 1)) ? end : 0;
}

/* memalign leaves the first header as it was, and writes the true one before the aligned block. */
static struct span find_mapped_chunk(struct bulk *bulk, uint64_t page, struct chunk_header header)
{
	struct span chunk = { page, end_of_mapped(bulk, page, page, header) };
	for (uint64_t alignment = CHUNK_LEAST_BYTES; page + alignment < chunk.end; alignment *= 2) {
		uint64_t first = round_up(page + CHUNK_HEADER_BYTES, alignment) - CHUNK_HEADER_BYTES;
		for (uint64_t at = first; at <= first + (first - page < CHUNK_LEAST_BYTES ? alignment : 0);
		     at += alignment)
			if (at < chunk.end && vec_find_range(&bulk->committed, at) &&
			    bulk_read(bulk, at, &header, sizeof header) &&
			    end_of_mapped(bulk, at, page, header))
				return (struct span){ at, end_of_mapped(bulk, at, page, header) };
	}
	return chunk;
}

/* Where the break cannot grow, the main arena goes on in mappings that nothing records. */
static uint64_t take_segment(struct glibc *glibc, uint64_t page)
{
	struct segment segment = glibc->arenas.scattered;
	const struct mapping *mapping = vec_find_range(&glibc->walk->bulk->maps.mappings, page);
	if (!segment.top_field || !mapping)
		return 0;
	segment.base = page;
	segment.span = (struct span){ page, mapping->end };
	segment.span.end = chunks_find_end(glibc->walk, &segment);
	if (segment.span.end)
		vec_push(&glibc->arenas.segments, segment);
	return segment.span.end;
}

uint64_t glibc_take_mapping(struct glibc *glibc, uint64_t page, const uint8_t head[CHUNK_HEADER_BYTES])
{
	struct chunk_header header;
	memcpy(&header, head, sizeof header);
	if (!glibc->arenas.all.count)
		return 0;
	if (!header.previous_size && (header.size_and_flags & CHUNK_FLAGS) == CHUNK_PREVIOUS_IN_USE)
		return take_segment(glibc, page);
	struct span chunk = find_mapped_chunk(glibc->walk->bulk, page, header);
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
