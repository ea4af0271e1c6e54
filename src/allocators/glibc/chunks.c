#include "allocators/glibc/chunks.h"

enum { WORD = sizeof(uint64_t), FENCE_BYTES = CHUNK_HEADER_BYTES };

struct cursor {
	struct heap_walk *walk;
	struct bulk *bulk;
	struct segment segment;
	uint64_t top; /* 0 unless it is in this segment */
	int64_t far_reads_left;
};

static struct chunk_header header_at(struct cursor *cursor, uint64_t address)
{
	struct chunk_header header;
	return bulk_read_uncached(cursor->bulk, address, &header, sizeof header) ? header
										 : (struct chunk_header){ 0 };
}

/* The end of an arena moves as the process runs. */
static void find_top(struct cursor *cursor)
{
	struct segment *segment = &cursor->segment;
	uint64_t top = 0;
	if (!bulk_read_uncached(cursor->bulk, segment->top_field, &top, sizeof top) ||
	    !span_holds(segment->span, top) || top % CHUNK_ALIGNMENT)
		top = 0;
	cursor->top = top;
}

static struct cursor cursor_of(struct heap_walk *walk, const struct segment *segment)
{
	enum { FAR_READ_LIMIT = 100000 };
	struct cursor cursor = { walk, walk->bulk, *segment, .far_reads_left = FAR_READ_LIMIT };
	bulk_forget_window(walk->bulk);
	find_top(&cursor);
	return cursor;
}

static uint64_t end_of_chunks(const struct cursor *cursor)
{
	return cursor->top ? cursor->top : cursor->segment.span.end;
}

static bool is_plausible(const struct cursor *cursor, uint64_t address, struct chunk_header header)
{
	uint64_t size = chunk_size(header),
		 forbidden = CHUNK_MAPPED | (cursor->segment.is_main ? CHUNK_NOT_MAIN : 0);
	return size && size % CHUNK_ALIGNMENT == 0 && !(header.size_and_flags & forbidden) &&
	       size <= cursor->segment.span.end - address;
}

/*
 * A segment that does not end in the top chunk ends in two bare headers. In a thread's arena the last of them
 * has the size 0, and the one before may have a little more room.
 */
static bool is_fence(const struct cursor *cursor, uint64_t address, struct chunk_header header)
{
	uint64_t left = cursor->segment.span.end - address;
	if (cursor->segment.is_main)
		return chunk_size(header) == FENCE_BYTES;
	return !(header.size_and_flags & CHUNK_NOT_MAIN) && left <= FENCE_BYTES + CHUNK_LEAST_BYTES &&
	       chunk_size(header) == left - FENCE_BYTES && !cursor->top;
}

/* A chunk is believed if the next header bears it out. */
static bool read_chunk(struct cursor *cursor, uint64_t address, struct heap_part *part)
{
	const struct segment *segment = &cursor->segment;
	struct chunk_header header = header_at(cursor, address);
	uint64_t size = chunk_size(header), end = address + size;
	*part = (struct heap_part){
		{ address, end }, PART_OVERHEAD, ALLOCATOR_GLIBC, .arena = segment->arena
	};
	if (is_fence(cursor, address, header)) {
		part->span.end = segment->is_main ? end : segment->span.end;
		return true;
	}
	if (!is_plausible(cursor, address, header) || size < CHUNK_LEAST_BYTES || end >= segment->span.end)
		return false;
	struct chunk_header next = header_at(cursor, end);
	/* The last one may have grown past the end since that was read. */
	bool is_last = end >= end_of_chunks(cursor) ||
		       (cursor->top && (end + chunk_size(next)) % MIN_PAGE_BYTES == 0 &&
			!(chunk_size(next) >> ADDRESS_BITS));
	if (!is_plausible(cursor, end, next) && !(is_last && chunk_size(next)))
		return false;
	if (!(next.size_and_flags & CHUNK_PREVIOUS_IN_USE)) {
		part->use = PART_FREE;
		return next.previous_size == size;
	}
	/* A block in use has the next header's first word too. */
	part->use = PART_IN_USE;
	part->block = (struct span){ address + CHUNK_HEADER_BYTES, end + WORD };
	return (segment->is_main || header.size_and_flags & CHUNK_NOT_MAIN) &&
	       (!cursor->top || end <= cursor->top);
}

static bool begins_chain(struct cursor *cursor, uint64_t address)
{
	enum { CHAIN_LENGTH = 8 };
	struct heap_part part;
	for (int length = 0; length < CHAIN_LENGTH && address < end_of_chunks(cursor);
	     length++, address = part.span.end)
		if (!read_chunk(cursor, address, &part) || (!length && part.use == PART_OVERHEAD))
			return false;
	return true;
}

/* After a header that makes no sense, the first place from which several in a row do. */
static uint64_t find_next_chain(struct cursor *cursor, uint64_t address)
{
	struct bulk *bulk = cursor->bulk;
	for (; address < end_of_chunks(cursor) && cursor->far_reads_left > 0 && heap_walk_step(cursor->walk);
	     address += CHUNK_ALIGNMENT) {
		struct bytes bytes = bulk_view(bulk, address, CHUNK_HEADER_BYTES);
		if (bytes.size < CHUNK_HEADER_BYTES) {
			const struct span *next = spans_from(&bulk->committed, address);
			if (!next)
				break;
			address = round_up(MAX(next->start, address + 1), MIN_PAGE_BYTES) - CHUNK_ALIGNMENT;
			continue;
		}
		struct chunk_header header = { word_at(bytes.at), word_at(bytes.at + WORD) };
		if (!is_plausible(cursor, address, header))
			continue;
		cursor->far_reads_left -= chunk_size(header) >= bytes.size;
		if (begins_chain(cursor, address))
			return address;
	}
	return end_of_chunks(cursor);
}

void chunks_walk(struct heap_walk *walk, const struct segment *segment, struct chunk_visitor *visitor)
{
	struct cursor cursor = cursor_of(walk, segment);
	struct heap_part part;
	uint64_t at = segment->span.start;
	for (bool is_retry = false; at < end_of_chunks(&cursor) && heap_walk_step(walk);) {
		bulk_view(cursor.bulk, at, CHUNK_HEADER_BYTES);
		bool is_read = read_chunk(&cursor, at, &part);
		is_retry = !is_read && !is_retry;
		if (is_retry) {
			bulk_forget_window(cursor.bulk);
			find_top(&cursor);
			continue;
		}
		if (!is_read)
			part = (struct heap_part){ { at, find_next_chain(&cursor, at + CHUNK_ALIGNMENT) },
						   PART_UNREAD,
						   ALLOCATOR_GLIBC,
						   .arena = segment->arena };
		at = part.span.end;
		visitor->visit(visitor, &part);
	}
	part = (struct heap_part){
		{ at, segment->span.end }, PART_FREE, ALLOCATOR_GLIBC, segment->arena, .is_spare = true
	};
	if (at < segment->span.end)
		visitor->visit(visitor, &part);
}

uint64_t chunks_find_end(struct heap_walk *walk, const struct segment *segment)
{
	struct cursor cursor = cursor_of(walk, segment);
	struct heap_part part;
	for (uint64_t at = segment->span.start; heap_walk_step(walk); at = part.span.end) {
		bulk_view(cursor.bulk, at, CHUNK_HEADER_BYTES);
		if (at == cursor.top)
			return MIN(at + chunk_size(header_at(&cursor, at)), segment->span.end);
		if (at >= segment->span.end || !read_chunk(&cursor, at, &part))
			break;
		if (part.use == PART_OVERHEAD && part.span.end % MIN_PAGE_BYTES == 0)
			return part.span.end;
	}
	return 0;
}
