/*
 * Reading scattered structures in one system call. A plan remembers which parts of which pages the
 * last few walks touched; they are fetched together, and only what is new costs a call of its own.
 */
#pragma once

#include "runtimes/python/reader.h"
#include "space/space.h"

struct planned_page {
	uint64_t address;
	uint32_t buffer_offset; /* of the byte at `have_from` */
	uint16_t have_from, have_to, want_from, want_to;
	uint16_t idle_walks;
};

/* In order of address. */
typedef VEC(struct planned_page) page_plan;

struct page_cache {
	struct reader reader;
	const struct space *space;
	page_plan *plan;
	const page_plan *fetched_ahead; /* whose pages are in `bytes` already, or NULL */
	struct copied_part stack; /* may be set for one walk, if a thread's stack has just been copied */
	bool reads_in_bulk;       /* for walks that touch many pages; see space/backend.h */
	byte_vec bytes;
	VEC(struct iovec) ranges;
};

/* Starts a walk, and returns what it reads through. `interpreter` gives the build and its addresses. */
struct reader *page_cache_begin(struct page_cache *cache, const struct reader *interpreter,
				const struct space *space, page_plan *plan);

/*
 * Fetches the pages of the next walk now, and `also` in the same system call. Returns what it read of that,
 * which may be nothing, and is good until the walk begins.
 */
struct copied_part page_cache_fetch_ahead(struct page_cache *cache, const struct space *space,
					  page_plan *plan, struct span also);

void page_cache_deinit(struct page_cache *cache);
