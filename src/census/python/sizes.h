/* How large an object is, as it was asked of the allocator. */
#pragma once

#include "base/span.h"
#include "proc/pagemap.h"
#include "runtimes/python/types.h"

struct extent {
	uint64_t own;       /* from the object's address to its end */
	uint64_t bytes;     /* with its prefix and the buffers that are its alone */
	struct span buffer; /* one of those that holds references */
	struct span data;   /* one that may be large, and so may have pages that were never touched */
	struct span values; /* of its attributes; from 3.13 they follow `own` in the same block */
	bool is_partial;    /* it has a buffer whose size cannot be read */
};

/* `room` is what its block leaves it, or 0 if that is not known. Fails if it cannot be such an object. */
must_check bool extent_of(struct types *types, const struct python_type *type, uint64_t object, uint64_t room,
			  struct extent *extent);
