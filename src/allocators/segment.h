/*
 * The segments of the mimalloc that CPython bundles from 3.13, which a free-threaded build always uses. Each
 * is aligned, begins with a header, and is divided into pages that hold blocks of one size.
 */
#pragma once

#include "space/bulk.h"

enum { SEGMENT_BYTES = 32 << 20, SLICE_BYTES = 64 << 10, PAGE_BLOCK_LIMIT = 8192 };

/* Which of a thread's heaps a page is in. */
enum page_tag { TAG_BUFFERS, TAG_OBJECTS, TAG_COLLECTED, TAG_COLLECTED_WITH_PREFIX };

/* mimalloc counts what other threads have freed as used, until the page's own thread takes it back. */
enum free_list { FREE_READY, FREE_BY_OWNER, FREE_BY_OTHERS, FREE_LIST_COUNT };

struct segment_page {
	struct span span;
	uint64_t first_block, block_size; /* the size is 0 in a stretch that is free */
	uint32_t carved, used;            /* `carved` blocks have been made ready at some time */
	enum page_tag tag;
	uint64_t free_lists[FREE_LIST_COUNT];
	uint64_t heap; /* 0 once its thread has ended */
};

struct segment {
	struct span span;
	uint64_t header_end;
	bool is_returned; /* it has gone back to mimalloc's arena, and has no pages */
	VEC(struct segment_page) pages;
	uint64_t unread_bytes; /* between the pages: their records are changing, or corrupt */
};

/* False if none begins there. One zeroed structure serves for many readings. */
must_check bool segment_read(struct segment *segment, struct bulk *bulk, uint64_t address);
void segment_deinit(struct segment *segment);

/* Sets a flag for each block on one of the lists, and returns how many it has set. */
uint32_t segment_page_mark_free(const struct segment_page *page, struct bulk *bulk, enum free_list list,
				bool is_free[PAGE_BLOCK_LIMIT]);
