/* NumPy's arrays, of versions 1 and 2: the buffer that one owns, and the objects in that. */
#pragma once

#include "base/span.h"
#include "runtimes/python/types.h"

struct numpy_array {
	uint64_t dimensions, dtype, item_size;
	struct span data; /* empty in a view, and wherever another object owns the memory */
};

/* False if its dtype is of no layout that is known. */
must_check bool numpy_array_read(struct types *types, uint64_t object, struct numpy_array *array);

/* For an array of objects, or of records with objects in them. A view has none of its own. */
void numpy_array_visit_objects(struct types *types, uint64_t object,
			       void (*visit)(void *context, uint64_t address), void *context);
