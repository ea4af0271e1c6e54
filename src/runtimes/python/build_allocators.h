/* CPython's tables of replaceable allocator functions, and what they hold at the start, from its file alone.
 */
#pragma once

#include "runtimes/python/build.h"

/* The words of a PyMemAllocatorEx, and of a PyObjectArenaAllocator. */
enum { TABLE_CONTEXT, TABLE_MALLOC, TABLE_CALLOC, TABLE_REALLOC, TABLE_FREE, TABLE_WORDS };
enum { ARENA_TABLE_WORDS = 3 };

struct allocator_table {
	uint64_t address, words[TABLE_WORDS]; /* link-time */
};

/* Fails unless every table is found, and one set of functions serves both DOMAIN_MEMORY and DOMAIN_OBJECTS.
 */
must_check bool build_find_allocators(const struct build *build, struct allocator_table tables[DOMAINS]);
