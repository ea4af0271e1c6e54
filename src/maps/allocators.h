/* Splitting the mappings that allocators fill into what is in use and what is free. */
#pragma once

#include "allocators/totals.h"
#include "maps/usage.h"

struct allocator_split {
	/* Called now and then; false cancels it. */
	bool (*progress)(void *context, const char *stage, double done);
	bool (*check_process)(void *context, struct error *err);
	void *context;
	/* Over all processes. */
	struct heap_totals totals;
	uint64_t outside; /* resident and anonymous, but no known allocator's */
	uint64_t shared;  /* proportional, so that no page counts twice */
	bool has_python, has_unknown;
};

/* Adds a sample for each arena and use, and takes those bytes out of `usages`. */
must_check bool allocator_split_add(struct allocator_split *split, const struct space *space,
				    struct usages *usages, uint32_t labels, struct profile *profile,
				    struct error *err);

/* Adds the sentence that a report ends with, and clears the sums. */
void allocator_split_conclude(struct allocator_split *split, struct profile *profile);
