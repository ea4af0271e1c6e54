#include "allocators/mimalloc.h"

#include "allocators/segment.h"
#include "base/table.h"

/* The first block that another thread frees in a full page goes on a list of the page's heap. */
struct delayed_frees {
	struct table heaps;  /* those whose lists have been read */
	struct table counts; /* the number of a slice -> how many such blocks begin in it */
	uint64_t links_left;
};

static void delayed_frees_deinit(struct delayed_frees *delayed)
{
	table_deinit(&delayed->heaps);
	table_deinit(&delayed->counts);
}

static uint32_t count_delayed(struct delayed_frees *delayed, struct bulk *bulk,
			      const struct segment_page *page)
{
	enum { LIST_AT = 2840 };
	bool is_new;
	table_put(&delayed->heaps, &page->heap, sizeof page->heap, &is_new);
	for (uint64_t block = is_new && page->heap ? bulk_word(bulk, page->heap + LIST_AT) : 0;
	     block && delayed->links_left; block = bulk_word(bulk, block), delayed->links_left--)
		++*(uint32_t *)table_put(&delayed->counts, &(uint64_t){ block / SLICE_BYTES }, sizeof block,
					 NULL);
	uint32_t count = 0;
	uint64_t last = (page->first_block + (page->carved - 1) * page->block_size) / SLICE_BYTES;
	for (uint64_t slice = page->span.start / SLICE_BYTES; page->carved && slice <= last; slice++) {
		uint32_t id = table_find(&delayed->counts, &slice, sizeof slice);
		count += id == NO_ID ? 0 : *(const uint32_t *)table_value(&delayed->counts, id);
	}
	return count;
}

static uint64_t add(struct heap_walk *walk, enum part_use use, uint64_t start, uint64_t end)
{
	heap_walk_add(walk,
		      &(struct heap_part){ { start, end }, use, ALLOCATOR_MIMALLOC, .arena = ARENA_NONE });
	return end;
}

static void add_spare(struct heap_walk *walk, struct span span)
{
	heap_walk_add(walk, &(struct heap_part){ span, PART_FREE, ALLOCATOR_MIMALLOC, ARENA_NONE,
						 .is_spare = true });
}

static void add_page(struct heap_walk *walk, struct delayed_frees *delayed, const struct segment_page *page)
{
	bool is_free[PAGE_BLOCK_LIMIT];
	memset(is_free, 0, page->carved);
	uint32_t freed = segment_page_mark_free(page, walk->bulk, FREE_BY_OTHERS, is_free) +
			 count_delayed(delayed, walk->bulk, page);
	/* Only the sums matter, so the blocks in use are taken to be the first. */
	uint64_t at = add(walk, PART_OVERHEAD, page->span.start, page->first_block);
	at = add(walk, PART_IN_USE, at, at + (page->used - MIN(freed, page->used)) * page->block_size);
	add(walk, PART_FREE, at, page->span.end);
}

static void add_segment(struct heap_walk *walk, struct delayed_frees *delayed, const struct segment *segment)
{
	uint64_t at = add(walk, PART_OVERHEAD, segment->span.start, segment->header_end);
	vec_each (page, &segment->pages) {
		add(walk, PART_UNREAD, at, page->span.start);
		if (page->block_size)
			add_page(walk, delayed, page);
		else
			add_spare(walk, page->span);
		at = page->span.end;
	}
	add(walk, PART_UNREAD, at, segment->span.end);
}

void mimalloc_walk(struct heap_walk *walk)
{
	struct bulk *bulk = walk->bulk;
	scoped(segment_deinit) struct segment segment = { 0 };
	scoped(delayed_frees_deinit) struct delayed_frees delayed = { TABLE_OF(bool), TABLE_OF(uint32_t),
								      walk->bytes_in_all / MIN_PAGE_BYTES };
	/* A huge segment that was returned stays resident for a while, and others may be made inside it. */
	struct span returned = { 0 };
	uint64_t at = 0;
	vec_each (span, &bulk->committed) {
		if (!mapping_can_be_heap(vec_find_range(&bulk->maps.mappings, span->start)))
			continue;
		for (at = round_up(MAX(at, span->start), SEGMENT_BYTES);
		     at < span->end && heap_walk_step(walk); at = round_up(at + 1, SEGMENT_BYTES)) {
			if (!segment_read(&segment, bulk, at))
				continue;
			add_spare(walk, (struct span){ returned.start, MIN(returned.end, at) });
			if (segment.is_returned) {
				returned = (struct span){ at, MAX(returned.end, segment.span.end) };
				continue;
			}
			add_segment(walk, &delayed, &segment);
			returned.start = segment.span.end;
			at = segment.span.end - 1;
		}
	}
	add_spare(walk, returned);
}
