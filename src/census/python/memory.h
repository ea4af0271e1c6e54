/* A Python process's memory, for a census: where objects can be, and a ration of reads. */
#pragma once

#include "runtimes/python/reader.h"
#include "space/bulk.h"

struct writable {
	uint64_t start, end;
	const char *file; /* "" if anonymous */
};

struct census_memory {
	struct reader reader;
	struct bulk bulk;
	VEC(struct writable) writable;
	uint64_t mapped_bytes; /* of all kinds that can be read; no object is larger */
	int64_t effort_left;   /* in words read; see census_memory_is_exhausted */
};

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
