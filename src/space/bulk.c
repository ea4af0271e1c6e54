#include "space/bulk.h"

#include <sys/mman.h>

/* A small view stays in the CPU's cache, and is close to one instant. */
enum { CACHED_PAGES = 8192, COPY_STEP_BYTES = 1 << 20, VIEW_BYTES = 128 << 10, FAULT_LIMIT = 32 };

const size_t bulk_overhead = BULK_WINDOW_BYTES + (size_t)CACHED_PAGES * MIN_PAGE_BYTES;

void bulk_init(struct bulk *bulk, const struct space *space, bool (*wants)(const struct mapping *mapping))
{
	*bulk = (struct bulk){ .space = space, .wants = wants };
	bulk->cached_pages = allocate(CACHED_PAGES, sizeof *bulk->cached_pages);
	bulk->cache = allocate(CACHED_PAGES, MIN_PAGE_BYTES);
}

static void release_buffer(struct bulk *bulk)
{
	if (bulk->buffer)
		munmap(bulk->buffer, bulk->buffer_size);
	bulk->buffer = NULL;
	bulk->buffer_size = bulk->copied.count = 0;
	bulk_forget_window(bulk);
}

void bulk_deinit(struct bulk *bulk)
{
	release_buffer(bulk);
	maps_deinit(&bulk->maps);
	vec_deinit(&bulk->committed);
	vec_deinit(&bulk->swapped);
	vec_deinit(&bulk->copied);
	free(bulk->cached_pages);
	free(bulk->cache);
}

static bool list_pages(struct bulk *bulk, struct span range)
{
	const struct space *space = bulk->space;
	if (!bulk->leaves_swap || !space->backend->list_resident)
		return space_list_committed(space, range, &bulk->committed);
	size_t before = bulk->committed.count;
	if (!space_list_resident(space, range, &bulk->committed))
		return true;
	/* In this order, or a page that is new or is being migrated would pass for one in swap. */
	scoped_vec span_vec all = { 0 };
	space_list_committed(space, range, &all);
	bulk->committed.count = before;
	space_list_resident(space, range, &bulk->committed);
	vec_each (span, &all)
		spans_complement(&bulk->committed, *span, &bulk->swapped);
	return true;
}

bool bulk_read_maps(struct bulk *bulk)
{
	maps_deinit(&bulk->maps);
	if (!space_read_maps(bulk->space, &bulk->maps))
		return false;
	bulk->committed.count = bulk->swapped.count = 0;
	vec_each (mapping, &bulk->maps.mappings)
		if (bulk->wants(mapping) && !list_pages(bulk, (struct span){ mapping->start, mapping->end }))
			return false;
	return true;
}

bool bulk_reserve(struct bulk *bulk, size_t size)
{
	release_buffer(bulk);
	size = MAX(size, BULK_WINDOW_BYTES);
	uint8_t *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (buffer == MAP_FAILED)
		return false;
	madvise(buffer, size, MADV_HUGEPAGE);
	for (size_t at = 0; at < size; at += MIN_PAGE_BYTES)
		buffer[at] = 1;
	bulk->buffer = buffer;
	bulk->buffer_size = size;
	return true;
}

bool bulk_copy(struct bulk *bulk, void (*between)(void *), void *context)
{
	if (spans_size(&bulk->committed) > bulk->buffer_size)
		return false;
	bulk_forget_window(bulk);
	uint8_t *to = bulk->buffer;
	size_t since_call = 0;
	vec_each (span, &bulk->committed) {
		/* One page may be unreadable, as a guard is. After a few, the process or the mapping is gone.
		 */
		for (uint64_t at = span->start, faults = 0; at < span->end && faults < FAULT_LIMIT;
		     faults++) {
			struct copied_span copied = { at, at, to };
			for (size_t got = 1; got && copied.end < span->end; copied.end += got, to += got) {
				if (between && since_call >= COPY_STEP_BYTES) {
					between(context);
					since_call = 0;
				}
				got = space_read_bulk(bulk->space, copied.end, to,
						      MIN(span->end - copied.end, COPY_STEP_BYTES));
				since_call += got;
			}
			vec_push(&bulk->copied, copied);
			faults = copied.end > at ? 0 : faults;
			at = round_up(copied.end + 1, MIN_PAGE_BYTES);
		}
	}
	return true;
}

const uint8_t *bulk_window(struct bulk *bulk, struct span *span)
{
	const struct copied_span *copied = vec_find_range(&bulk->copied, span->start);
	if (copied)
		bulk->recent = *copied;
	else
		bulk->recent = (struct copied_span){ span->start, span->start, bulk->buffer };
	if (!bulk->copied.count)
		bulk->recent.end += space_read_bulk(bulk->space, span->start, bulk->buffer, span_size(*span));
	span->end = MIN(span->end, bulk->recent.end);
	return bulk->recent.bytes + (span->start - bulk->recent.start);
}

struct bytes bulk_move_window(struct bulk *bulk, uint64_t address, size_t least)
{
	const struct span *committed = vec_find_range(&bulk->committed, address);
	if (!committed)
		return (struct bytes){ bulk->buffer, 0 };
	struct span span = { address, address + MIN(committed->end - address, MAX(least, VIEW_BYTES)) };
	const uint8_t *at = bulk_window(bulk, &span);
	return (struct bytes){ at, bulk->recent.end - address };
}

static size_t read_space(struct bulk *bulk, uint64_t address, void *to, size_t size)
{
	return vec_find_range(&bulk->swapped, address) ? 0 : space_read_bulk(bulk->space, address, to, size);
}

static const uint8_t *cached_page(struct bulk *bulk, uint64_t page)
{
	size_t slot = page % CACHED_PAGES;
	uint8_t *bytes = bulk->cache + slot * MIN_PAGE_BYTES;
	if (bulk->cached_pages[slot] != page)
		bulk->cached_pages[slot] =
			read_space(bulk, page * MIN_PAGE_BYTES, bytes, MIN_PAGE_BYTES) == MIN_PAGE_BYTES
				? page
				: 0;
	return page && bulk->cached_pages[slot] == page ? bytes : NULL;
}

/* The window or a part of the copy, if it has all of these bytes. */
static const struct copied_span *holder_of(const struct bulk *bulk, uint64_t address, size_t size)
{
	const struct copied_span *span = address - bulk->recent.start < bulk->recent.end - bulk->recent.start
						 ? &bulk->recent
						 : vec_find_range(&bulk->copied, address);
	return span && size <= span->end - address ? span : NULL;
}

const uint8_t *bulk_find(struct bulk *bulk, uint64_t address)
{
	const struct copied_span *span = holder_of(bulk, address, MIN_PAGE_BYTES - address % MIN_PAGE_BYTES);
	if (span)
		return span->bytes + (address - span->start);
	const uint8_t *page = cached_page(bulk, address / MIN_PAGE_BYTES);
	return page ? page + address % MIN_PAGE_BYTES : NULL;
}

bool bulk_read(struct bulk *bulk, uint64_t address, void *to, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const uint8_t *bytes = bulk_find(bulk, address + done);
		if (!bytes)
			return false;
		part = MIN(size - done, MIN_PAGE_BYTES - (address + done) % MIN_PAGE_BYTES);
		if (part == sizeof(uint64_t))
			memcpy((char *)to + done, bytes, sizeof(uint64_t));
		else
			memcpy((char *)to + done, bytes, part);
	}
	return true;
}

bool bulk_read_uncached(struct bulk *bulk, uint64_t address, void *to, size_t size)
{
	const struct copied_span *span = holder_of(bulk, address, size);
	if (span) {
		memcpy(to, span->bytes + (address - span->start), size);
		return true;
	}
	if (!bulk->copied.count)
		return read_space(bulk, address, to, size) == size;
	/* A heap may be in several mappings, as after a fork, and the copy has a part for each. */
	for (size_t done = 0, part; done < size; done += part) {
		span = vec_find_range(&bulk->copied, address + done);
		if (!span)
			return false;
		part = MIN(size - done, span->end - (address + done));
		memcpy((char *)to + done, span->bytes + (address + done - span->start), part);
	}
	return true;
}

void bulk_forget_window(struct bulk *bulk)
{
	bulk->recent = (struct copied_span){ 0 };
}

void bulk_forget_cache(struct bulk *bulk)
{
	memset(bulk->cached_pages, 0, CACHED_PAGES * sizeof *bulk->cached_pages);
}

void bulk_list_variables(const struct bulk *bulk, const struct region *region, span_vec *parts)
{
	vec_each (segment, &region->module->image.segments) {
		uint64_t start = region->bias + segment->p_vaddr, end = start + segment->p_memsz;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && start < end)
			spans_intersect(&bulk->committed,
					(struct span){ start - start % sizeof start, end - end % sizeof end },
					parts);
	}
}
