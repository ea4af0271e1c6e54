/* How much of the resident memory a census explains, and where the rest is. It sums over processes. */
#pragma once

#include "allocators/totals.h"
#include "census/job.h"
#include "runtimes/python/layout.h"

struct memory_account {
	struct heap_totals heaps;
	uint64_t explained, rounding, untouched, anonymous, files;
	bool has_python, has_swap, is_core;
};

/* After a walk whose parts have gone into `heaps`. `found` is the size of all that the census lists. */
void memory_account_add(struct memory_account *account, const struct census_job *job, const struct bulk *bulk,
			uint64_t found);

struct python_findings {
	uint64_t bytes;
	uint64_t untouched; /* of those: in pages that are neither resident nor swapped */
	uint64_t rounding;  /* besides: from the end of each object to the end of its block */
};

/* The same, with the walk. */
must_check bool memory_account_add_python(struct memory_account *account, struct census_job *job,
					  struct bulk *bulk, const struct layout *layout,
					  struct python_findings found, struct error *err);

void memory_account_note(const struct memory_account *account, struct profile *profile);
