/*
 * Where CPython keeps the pointers to pymalloc's functions. A hook calls the function that it replaces, and
 * keeps its context, so the two can be exchanged wherever and whenever a pointer is found.
 */
#pragma once

#include "heap/stub/area.h"
#include "runtimes/python/build_allocators.h"
#include "space/read_log.h"

struct pymalloc {
	struct region home; /* of the interpreter; its module is NULL if there is nothing to hook */
	struct allocator_table tables[DOMAINS]; /* with the process's addresses */
	const char *obstacle;                   /* why small objects cannot be followed, or NULL */
	bool examined;
};

/* One pointer, which holds either the real function or its hook. */
struct pymalloc_pointer {
	enum hook hook;
	uint64_t address, value;
};

typedef VEC(struct pymalloc_pointer) pymalloc_pointer_vec;

/* Only reads. `build` is NULL if the process runs no Python that pidprof knows. */
void pymalloc_examine(struct pymalloc *pymalloc, const struct build *build, struct space *space);

/* 0 if the hook is not Python's, or is not to be used. */
uint64_t pymalloc_real(const struct pymalloc *pymalloc, enum hook hook);

enum pymalloc_use { PYMALLOC_IN_USE, PYMALLOC_YIELDS_TO_MALLOC, PYMALLOC_REPLACED };

/* Lists the pointers as they are now, under tracemalloc and the debug hooks. `entries` are the stub's. */
enum pymalloc_use pymalloc_find_pointers(const struct pymalloc *pymalloc, const uint64_t entries[HOOK_COUNT],
					 struct read_log *log, pymalloc_pointer_vec *pointers);
