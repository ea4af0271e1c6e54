/* A walk over the memory that a process's allocators have, part by part, in no particular order. */
#pragma once

#include "space/bulk.h"

enum allocator {
	ALLOCATOR_GLIBC,
	ALLOCATOR_JEMALLOC,
	ALLOCATOR_PYMALLOC,
	ALLOCATOR_MIMALLOC,
	ALLOCATOR_COUNT
};

enum part_use {
	PART_IN_USE,
	PART_FREE,     /* in a thread's cache too */
	PART_OVERHEAD, /* the allocator's own records */
	PART_UNREAD,   /* it changed while it was read, is in swap or is corrupt */
	PART_USE_COUNT,
};

/* For a block that has a mapping of its own, and for what belongs to no one arena. */
#define ARENA_MAPPED (UINT32_MAX - 1)
#define ARENA_NONE UINT32_MAX

struct heap_part {
	struct span span;
	enum part_use use;
	enum allocator allocator;
	uint32_t arena;
	struct span block; /* what the program may use of it; empty unless it is one block in use */
	bool is_spare;     /* free, and no block in use keeps the allocator from returning it */
};

/*
 * While a thread is inside its allocator, blocks can be in use by the books although nothing points to them.
 * The thread then has the address of the allocator's record of them.
 */
struct allocator_record {
	uint64_t address;
	struct span span;
	uint64_t block_bytes; /* of the blocks that fill the span; 0 if it is a list of their addresses */
};

typedef VEC(struct allocator_record) allocator_record_vec;

struct heap_visitor {
	/* May move the window. */
	void (*visit)(struct heap_visitor *self, const struct heap_part *part);
	/* Called now and then; false ends the walk. */
	bool (*may_go_on)(struct heap_visitor *self, double done);
	allocator_record_vec *records; /* for the walk to fill, in no order; or NULL */
};

struct heap_walk {
	struct bulk *bulk;
	struct heap_visitor *visitor;
	span_vec claimed; /* by the allocators; in order once the walk is over */
	bool found[ALLOCATOR_COUNT];
	bool cancelled;
	uint64_t steps, bytes_done, bytes_in_all;
};

/* As in "malloc in use". */
const char *allocator_name(enum allocator allocator);

void heap_walk_deinit(struct heap_walk *walk);

/* Counts one small step of work. False once the walk is cancelled. */
bool heap_walk_step(struct heap_walk *walk);

/* Claims the part and has it visited, unless it is empty. */
void heap_walk_add(struct heap_walk *walk, const struct heap_part *part);

void heap_walk_add_record(struct heap_walk *walk, struct allocator_record record);

/* The committed, anonymous and private memory that is not claimed yet. */
void heap_walk_list_unclaimed(struct heap_walk *walk, span_vec *parts);

static inline bool mapping_can_be_heap(const struct mapping *mapping)
{
	return mapping && !mapping->inode && mapping->permissions[1] == 'w' &&
	       mapping->permissions[3] != 's' && !(mapping->end >> ADDRESS_BITS);
}
