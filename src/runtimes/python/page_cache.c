#include "runtimes/python/page_cache.h"

enum { PAGE_LIMIT = 2048, IDLE_WALK_LIMIT = 6, GRAIN_BYTES = 256 };

/* Copying more out of the cache would take longer than a system call of its own. */
enum { ALSO_LIMIT_BYTES = 16 << 10 };

static struct planned_page *page_at(page_plan *plan, uint64_t address)
{
	size_t before = count_at_most(plan->items, plan->count, sizeof *plan->items, address);
	if (before && plan->items[before - 1].address == address)
		return &plan->items[before - 1];
	if (plan->count == PAGE_LIMIT)
		return NULL;
	vec_reserve(plan, plan->count + 1);
	memmove(plan->items + before + 1, plan->items + before,
		(plan->count++ - before) * sizeof *plan->items);
	plan->items[before] = (struct planned_page){ .address = address,
						     .want_from = MIN_PAGE_BYTES,
						     .idle_walks = IDLE_WALK_LIMIT };
	return &plan->items[before];
}

static bool fetch(const struct page_cache *cache, uint64_t address, void *to, size_t size)
{
	return (cache->reads_in_bulk ? space_read_bulk : space_read_some)(cache->space, address, to, size) ==
	       size;
}

static bool read_in_page(struct page_cache *cache, uint64_t address, void *to, size_t size)
{
	size_t from = address % MIN_PAGE_BYTES;
	cache->reader.nearby.size = 0;
	struct planned_page *page = page_at(cache->plan, address - from);
	if (!page)
		return fetch(cache, address, to, size);
	if (from < page->have_from || from + size > page->have_to) {
		vec_reserve(&cache->bytes, cache->bytes.count + MIN_PAGE_BYTES);
		if (!fetch(cache, page->address, cache->bytes.items + cache->bytes.count, MIN_PAGE_BYTES))
			return false;
		page->buffer_offset = (uint32_t)cache->bytes.count;
		page->have_from = 0;
		page->have_to = MIN_PAGE_BYTES;
		cache->bytes.count += MIN_PAGE_BYTES;
	}
	page->want_from = (uint16_t)MIN(page->want_from, from / GRAIN_BYTES * GRAIN_BYTES);
	page->want_to = (uint16_t)MAX(page->want_to, round_up(from + size, GRAIN_BYTES));
	page->idle_walks = 0;
	/* A read within what is wanted already would change nothing in the plan. */
	cache->reader.nearby = (struct copied_part){ page->address + page->want_from,
						     cache->bytes.items + page->buffer_offset +
							     (page->want_from - page->have_from),
						     (size_t)(page->want_to - page->want_from) };
	return copied_part_read(&cache->reader.nearby, address, to, size);
}

static bool read_cached(struct reader *reader, uint64_t address, void *to, size_t size)
{
	if (copied_part_read(&((struct page_cache *)reader)->stack, address, to, size))
		return true;
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, MIN_PAGE_BYTES - (address + done) % MIN_PAGE_BYTES);
		if (!read_in_page((struct page_cache *)reader, address + done, (char *)to + done, part))
			return false;
	}
	return true;
}

static void add_range(struct page_cache *cache, struct span span)
{
	struct iovec *last = cache->ranges.count ? &vec_last(&cache->ranges) : NULL;
	if (last && (uintptr_t)last->iov_base + last->iov_len == span.start)
		last->iov_len += span.end - span.start;
	else if (span.end > span.start)
		vec_push(&cache->ranges, remote_range(span.start, span.end - span.start));
}

/* A page that could not be read counts as idle from the start, and has no range. */
static void drop_idle_pages(page_plan *plan)
{
	size_t kept = 0;
	vec_each (page, plan)
		if (page->idle_walks++ < IDLE_WALK_LIMIT)
			plan->items[kept++] = *page;
	plan->count = kept;
}

/* Returns what it read of `also`. */
static struct copied_part fetch_plan(struct page_cache *cache, const struct space *space, page_plan *plan,
				     struct span also)
{
	size_t total = 0;
	cache->ranges.count = 0;
	drop_idle_pages(plan);
	vec_each (page, plan) {
		page->buffer_offset = (uint32_t)total;
		page->have_from = page->want_from;
		page->have_to = page->want_to;
		add_range(cache,
			  (struct span){ page->address + page->have_from, page->address + page->have_to });
		total += (size_t)(page->have_to - page->have_from);
	}
	add_range(cache, also);
	vec_reserve(&cache->bytes, total + (also.end - also.start));
	size_t got = space_gather(space, cache->ranges.items, cache->ranges.count, cache->bytes.items);
	cache->bytes.count = MIN(got, total);
	return got > total ? (struct copied_part){ also.start, cache->bytes.items + total, got - total }
			   : (struct copied_part){ 0 };
}

struct copied_part page_cache_fetch_ahead(struct page_cache *cache, const struct space *space,
					  page_plan *plan, struct span also)
{
	if (!plan->count || also.end - also.start > ALSO_LIMIT_BYTES)
		return (struct copied_part){ 0 };
	cache->fetched_ahead = plan;
	return fetch_plan(cache, space, plan, also);
}

struct reader *page_cache_begin(struct page_cache *cache, const struct reader *interpreter,
				const struct space *space, page_plan *plan)
{
	cache->reader = *interpreter;
	cache->reader.read = read_cached;
	cache->reader.nearby = cache->stack = (struct copied_part){ 0 };
	cache->space = space;
	cache->plan = plan;
	if (cache->fetched_ahead != plan)
		fetch_plan(cache, space, plan, (struct span){ 0 });
	cache->fetched_ahead = NULL;
	/* A page that has been unmapped ends the read, and takes those after it along. */
	while (plan->count &&
	       vec_last(plan).buffer_offset + (size_t)(vec_last(plan).have_to - vec_last(plan).have_from) >
		       cache->bytes.count)
		plan->count--;
	return &cache->reader;
}

void page_cache_deinit(struct page_cache *cache)
{
	vec_deinit(&cache->bytes);
	vec_deinit(&cache->ranges);
}
