/* Finding and walking all of a process's heaps. It needs no symbols, and only reads. */
#pragma once

#include "allocators/walk.h"

/* For a bulk: the mappings in which a heap, or a pointer into one, can be. */
bool mapping_may_hold_data(const struct mapping *mapping);

/* `python` is CPython's version, as 311, or 0 to leave its pools alone. False if it was cancelled. */
must_check bool heaps_walk(struct heap_walk *walk, struct bulk *bulk, int python,
			   struct heap_visitor *visitor);

/* Is there a heap of malloc's that can be walked? This takes far less time than the walk. */
bool heaps_any_known(struct bulk *bulk);

/* After the walk: words for an allocator in use that pidprof cannot walk, to be freed; or NULL. */
char *heaps_name_unknown(const struct heap_walk *walk);
