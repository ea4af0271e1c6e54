/*
 * A Python process's memory, for a census: a copy made in one pause if it is small enough, and
 * otherwise a window that moves over the running process, with a cache of pages beside it.
 */
#pragma once

#include "runtimes/python/reader.h"
#include "space/space.h"

/* A multiple of every pool size. */
enum { WINDOW_BYTES = 4 << 20 };

struct copied_span {
	uint64_t start, end;
	const uint8_t *bytes;
};

struct writable {
	uint64_t start, end;
	const char *file; /* "" if anonymous */
};

struct census_memory {
	struct reader reader;
	const struct space *space;
	struct maps maps;
	VEC(struct writable) writable;
	span_vec committed; /* of the writable mappings */
	uint8_t *buffer;
	size_t buffer_size;
	VEC(struct copied_span) copied; /* empty if there is no copy */
	struct copied_span recent;
	uint64_t *cached_pages;
	uint8_t *cache;
	int64_t effort_left; /* in words read; see census_memory_is_exhausted */
};

/* The most that it allocates besides a copy. */
extern const size_t census_memory_overhead;

void census_memory_init(struct census_memory *memory, const struct reader *interpreter,
			const struct space *space);
void census_memory_deinit(struct census_memory *memory);

/* Finds out anew what is mapped and committed. */
must_check bool census_memory_read_maps(struct census_memory *memory);

/*
 * Corrupt lengths and links can make each of many objects seem to hold the whole heap. Reading is
 * rationed in proportion to the heap, and fails from then on.
 */
static inline bool census_memory_is_exhausted(const struct census_memory *memory)
{
	return memory->effort_left < 0;
}

/* Gets the pages for a copy now, so that the pause need not. */
must_check bool census_memory_reserve(struct census_memory *memory, size_t size);

/* Copies all that is committed, calling `between` before each megabyte. Fails past the reserve. */
must_check bool census_memory_copy(struct census_memory *memory, void (*between)(void *), void *context);

/* The bytes of part of a committed span, up to WINDOW_BYTES, until the next call; `span` shrinks to what
 * could be read. */
const uint8_t *census_memory_window(struct census_memory *memory, struct span *span);
