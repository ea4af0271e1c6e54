/* For an allocator that cannot be walked: counting the words that point at a vtable. */
#pragma once

#include "allocators/walk.h"
#include "census/job.h"
#include "symbols/classes.h"

/* Searches what the walk has not claimed. `allocator` names it in the note. */
must_check bool scan_for_vtables(struct heap_walk *walk, struct classes *classes, const char *allocator,
				 struct census_job *job, struct error *err);
