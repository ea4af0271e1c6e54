/*
 * glibc's chunks lie end to end. Each begins with two words: the size of the one before, if that is free, and
 * its own size, whose lowest bit tells whether the one before is in use.
 */
#pragma once

#include "allocators/walk.h"

enum { CHUNK_HEADER_BYTES = 16, CHUNK_ALIGNMENT = 16, CHUNK_LEAST_BYTES = 32 };
enum { CHUNK_PREVIOUS_IN_USE = 1, CHUNK_MAPPED = 2, CHUNK_NOT_MAIN = 4, CHUNK_FLAGS = 7 };

/* The most that one of a thread arena's heaps can have. Each is aligned to this, or to 4 huge pages. */
enum { HEAP_LIMIT_BYTES = 64 << 20 };

struct chunk_header {
	uint64_t previous_size, size_and_flags;
};

static inline uint64_t chunk_size(struct chunk_header header)
{
	return header.size_and_flags & ~(uint64_t)CHUNK_FLAGS;
}

/* A stretch of chunks. */
struct segment {
	struct span span;
	uint64_t base;      /* where its header begins, if it has one */
	uint64_t top_field; /* in its arena: where the free chunk at the arena's end is recorded */
	uint32_t arena;
	bool is_main;
};

struct chunk_visitor {
	/* A chunk in a thread's cache or a fast bin looks as if it were in use. */
	void (*visit)(struct chunk_visitor *self, struct heap_part *part);
};

/* Goes through a segment that may be changing, or corrupt. Every byte of it is in one part. */
void chunks_walk(struct heap_walk *walk, const struct segment *segment, struct chunk_visitor *visitor);

/* If a whole segment begins at the start of `segment`, returns where within that it ends; otherwise 0. */
uint64_t chunks_find_end(struct heap_walk *walk, const struct segment *segment);
