#include "allocators/segment.h"

enum {
	SLICE_LIMIT = SEGMENT_BYTES / SLICE_BYTES,
	/* The record of a slice has three more fields where there is no GIL. */
	RECORD_BYTES = 80,
	FREE_THREADED_RECORD_BYTES = 96,
	LIST_FLAGS = 3,
};

/* mi_segment_t, up to the records of its slices. */
struct header {
	uint64_t origin[4], size, purging[19], abandoned[2], used_pages, cookie, slices, header_slices;
	uint32_t is_huge;
	uint64_t records, thread;
};

/* The start of mi_page_t. */
struct record {
	uint32_t slices, distance_to_first;
	uint8_t flags, debug_offset;
	uint16_t carved, room;
	uint64_t free;
	uint32_t used, block_size;
	uint64_t freed_by_owner, freed_by_others, heap;
};

/* Small blocks begin a little way in, so that the pages' first blocks do not compete for a cache line. */
static uint64_t first_block_offset(uint64_t block_size)
{
	return block_size <= 64 ? 3 * block_size : block_size <= 512 ? block_size : 0;
}

static bool parse_page(struct segment_page *page, const struct record *record, struct span left)
{
	enum { TAG_SHIFT = 3, TAG_MASK = 15, SIZE_BITS = 31 };
	uint64_t size = (uint64_t)record->slices * SLICE_BYTES;
	if (!size || size > span_size(left) || record->distance_to_first)
		return false;
	*page = (struct segment_page){ .span = { left.start, left.start + size } };
	if (!record->block_size)
		return true;
	page->block_size = record->block_size >> SIZE_BITS ? size : record->block_size;
	page->first_block = left.start + first_block_offset(page->block_size);
	page->carved = record->carved;
	page->used = record->used;
	page->heap = record->heap;
	page->tag = record->flags >> TAG_SHIFT & TAG_MASK;
	page->free_lists[FREE_READY] = record->free;
	page->free_lists[FREE_BY_OWNER] = record->freed_by_owner;
	page->free_lists[FREE_BY_OTHERS] = record->freed_by_others & ~(uint64_t)LIST_FLAGS;
	return page->used <= page->carved && page->carved <= MIN(record->room, PAGE_BLOCK_LIMIT) &&
	       page->carved * page->block_size <= page->span.end - page->first_block;
}

/* True if the pages fill the segment. */
static bool read_pages(struct segment *segment, struct bulk *bulk, uint64_t record_bytes)
{
	struct span left = { segment->header_end, segment->span.end };
	segment->pages.count = 0;
	segment->unread_bytes = span_size(left);
	for (uint64_t slice; left.start < left.end &&
			     (slice = (left.start - segment->span.start) / SLICE_BYTES) < SLICE_LIMIT;) {
		struct record record;
		struct segment_page page;
		if (bulk_read(bulk, segment->span.start + sizeof(struct header) + slice * record_bytes,
			      &record, sizeof record) &&
		    parse_page(&page, &record, left)) {
			vec_push(&segment->pages, page);
			segment->unread_bytes -= span_size(page.span);
			left.start = page.span.end;
		} else {
			left.start += SLICE_BYTES;
		}
	}
	return !segment->unread_bytes;
}

bool segment_read(struct segment *segment, struct bulk *bulk, uint64_t address)
{
	struct header header;
	if (address % SEGMENT_BYTES || !bulk_read(bulk, address, &header, sizeof header) || !header.cookie ||
	    header.header_slices != 1 || header.slices < 2 || header.size >> ADDRESS_BITS ||
	    header.size % SLICE_BYTES || header.size / SLICE_BYTES != header.slices ||
	    header.records != MIN(header.slices, SLICE_LIMIT) || header.is_huge > 1 ||
	    (!header.is_huge && header.size != SEGMENT_BYTES))
		return false;
	segment->span = (struct span){ address, address + header.size };
	segment->header_end = address + SLICE_BYTES;
	segment->is_returned = !header.used_pages;
	segment->pages.count = segment->unread_bytes = 0;
	if (!segment->is_returned && !read_pages(segment, bulk, FREE_THREADED_RECORD_BYTES) &&
	    !read_pages(segment, bulk, RECORD_BYTES))
		read_pages(segment, bulk, FREE_THREADED_RECORD_BYTES);
	return true;
}

void segment_deinit(struct segment *segment)
{
	vec_deinit(&segment->pages);
}

uint32_t segment_page_mark_free(const struct segment_page *page, struct bulk *bulk, enum free_list list,
				bool is_free[PAGE_BLOCK_LIMIT])
{
	uint32_t count = 0;
	for (uint64_t block = page->free_lists[list]; block; block = bulk_word(bulk, block), count++) {
		uint64_t offset = block - page->first_block, index = offset / page->block_size;
		if (offset % page->block_size || index >= page->carved || is_free[index])
			break;
		is_free[index] = true;
	}
	return count;
}
