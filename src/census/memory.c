#include "census/memory.h"

#include "base/text.h"

#include <sys/mman.h>

enum { CACHED_PAGES = 8192, COPY_STEP_BYTES = 1 << 20 };

/* A failed read costs a system call, which takes as long as reading this many words from a copy. */
enum { READS_PER_WORD = 64, FAILED_READ_WORDS = 32 };

const size_t census_memory_overhead = WINDOW_BYTES + (size_t)CACHED_PAGES * MIN_PAGE_BYTES;

static const uint8_t *cached_page(struct census_memory *memory, uint64_t page)
{
	size_t slot = page % CACHED_PAGES;
	uint8_t *bytes = memory->cache + slot * MIN_PAGE_BYTES;
	if (memory->cached_pages[slot] != page)
		memory->cached_pages[slot] = space_read_bulk(memory->space, page * MIN_PAGE_BYTES, bytes,
							     MIN_PAGE_BYTES) == MIN_PAGE_BYTES
						     ? page
						     : 0;
	return page && memory->cached_pages[slot] == page ? bytes : NULL;
}

static const uint8_t *find_in_page(struct census_memory *memory, uint64_t address)
{
	const struct copied_span *span =
		address - memory->recent.start < memory->recent.end - memory->recent.start
			? &memory->recent
			: vec_find_range(&memory->copied, address);
	if (span)
		return span->bytes + (address - span->start);
	const uint8_t *page = cached_page(memory, address / MIN_PAGE_BYTES);
	return page ? page + address % MIN_PAGE_BYTES : NULL;
}

static bool read_memory(struct reader *reader, uint64_t address, void *to, size_t size)
{
	struct census_memory *memory = (struct census_memory *)reader;
	memory->effort_left -= (int64_t)(round_up(size, sizeof(uint64_t)) / sizeof(uint64_t));
	if (census_memory_is_exhausted(memory))
		return false;
	for (size_t done = 0, part; done < size; done += part) {
		const uint8_t *bytes = find_in_page(memory, address + done);
		if (!bytes) {
			memory->effort_left -= FAILED_READ_WORDS;
			return false;
		}
		part = MIN(size - done, MIN_PAGE_BYTES - (address + done) % MIN_PAGE_BYTES);
		if (part == sizeof(uint64_t))
			memcpy((char *)to + done, bytes, sizeof(uint64_t));
		else
			memcpy((char *)to + done, bytes, part);
	}
	return true;
}

void census_memory_init(struct census_memory *memory, const struct reader *interpreter,
			const struct space *space)
{
	*memory = (struct census_memory){ .reader = *interpreter, .space = space };
	memory->reader.read = read_memory;
	memory->cached_pages = allocate(CACHED_PAGES, sizeof *memory->cached_pages);
	memory->cache = allocate(CACHED_PAGES, MIN_PAGE_BYTES);
}

static void release_buffer(struct census_memory *memory)
{
	if (memory->buffer)
		munmap(memory->buffer, memory->buffer_size);
	memory->buffer = NULL;
}

void census_memory_deinit(struct census_memory *memory)
{
	release_buffer(memory);
	maps_deinit(&memory->maps);
	vec_deinit(&memory->writable);
	vec_deinit(&memory->committed);
	vec_deinit(&memory->copied);
	free(memory->cached_pages);
	free(memory->cache);
}

bool census_memory_read_maps(struct census_memory *memory)
{
	maps_deinit(&memory->maps);
	if (!space_read_maps(memory->space, &memory->maps))
		return false;
	memory->writable.count = memory->committed.count = 0;
	vec_each (mapping, &memory->maps.mappings) {
		if (!text_equal(mapping->permissions, "rw-p") || text_starts(mapping->path, "/dev/") ||
		    text_equal(mapping->path, "[stack]"))
			continue;
		vec_push(&memory->writable, (struct writable){ mapping->start, mapping->end,
							       mapping->inode ? mapping->path : "" });
		if (!space_list_committed(memory->space, (struct span){ mapping->start, mapping->end },
					  &memory->committed))
			return false;
	}
	memory->effort_left = (int64_t)(spans_size(&memory->committed) / sizeof(uint64_t)) * READS_PER_WORD;
	return true;
}

bool census_memory_reserve(struct census_memory *memory, size_t size)
{
	release_buffer(memory);
	size = MAX(size, WINDOW_BYTES);
	uint8_t *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (buffer == MAP_FAILED)
		return false;
	madvise(buffer, size, MADV_HUGEPAGE);
	for (size_t at = 0; at < size; at += MIN_PAGE_BYTES)
		buffer[at] = 1;
	memory->buffer = buffer;
	memory->buffer_size = size;
	return true;
}

bool census_memory_copy(struct census_memory *memory, void (*between)(void *), void *context)
{
	if (spans_size(&memory->committed) > memory->buffer_size)
		return false;
	uint8_t *to = memory->buffer;
	size_t since_call = 0;
	vec_each (span, &memory->committed) {
		struct copied_span copied = { span->start, span->start, to };
		for (size_t got = 1; got && copied.end < span->end; copied.end += got, to += got) {
			if (since_call >= COPY_STEP_BYTES) {
				between(context);
				since_call = 0;
			}
			got = space_read_bulk(memory->space, copied.end, to,
					      MIN(span->end - copied.end, COPY_STEP_BYTES));
			since_call += got;
		}
		vec_push(&memory->copied, copied);
	}
	return true;
}

const uint8_t *census_memory_window(struct census_memory *memory, struct span *span)
{
	const struct copied_span *copied = vec_find_range(&memory->copied, span->start);
	if (copied)
		memory->recent = *copied;
	else
		memory->recent = (struct copied_span){ span->start, span->start, memory->buffer };
	if (!memory->copied.count)
		memory->recent.end +=
			space_read_bulk(memory->space, span->start, memory->buffer, span->end - span->start);
	span->end = MIN(span->end, memory->recent.end);
	return memory->recent.bytes + (span->start - memory->recent.start);
}
