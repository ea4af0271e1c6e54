/* How large an object is, as sys.getsizeof would say. */
#pragma once

#include "proc/pagemap.h"
#include "runtimes/python/types.h"

struct extent {
	uint64_t own;       /* from the object's address to its end */
	uint64_t bytes;     /* with its prefix and the buffers that are its alone */
	struct span buffer; /* one of those that holds references */
};

/* `room` is what its block leaves it, or 0 if that is not known. Fails if it cannot be such an object. */
must_check bool extent_of(struct types *types, const struct python_type *type, uint64_t object, uint64_t room,
			  struct extent *extent);
