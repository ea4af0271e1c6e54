#include "census/python/segments.h"

#include "allocators/segment.h"

enum { WORD = sizeof(uint64_t) };

/* The page's tag tells what its blocks hold. A dead object on one of Python's free lists has no references.
 */
static void count_page(struct counter *counter, const struct segment_page *page)
{
	struct bulk *bulk = &counter->census->memory.bulk;
	bool is_free[PAGE_BLOCK_LIMIT];
	memset(is_free, 0, page->carved);
	bulk_view(bulk, page->first_block, SLICE_BYTES);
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
		    counter_add(counter, type, object, end - object, &extent) && !type->is_leaf)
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

bool count_segments(struct counter *counter, struct error *err)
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
			if (!counter_drain(counter, (double)i / (double)counter->segments.count, err))
				return false;
		}
	}
	return true;
}
