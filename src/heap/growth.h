/*
 * For a process that cannot be hooked: each rise of its resident memory goes to the stacks that
 * were running when it came. That is a correlation, and says nothing of what is still live.
 */
#pragma once

#include "heap/allocation_table.h"

struct growth {
	struct allocation_table allocations;
	int64_t older_bytes, peak_bytes;
	struct capture_facts facts;
};

void growth_init(struct growth *growth, pid_t tid);
void growth_deinit(struct growth *growth);

/* `batch` has the samples since the last call. */
void growth_add(struct growth *growth, pid_t tid, const struct batch *batch);

void growth_collect(const struct growth *growth, struct stack_symbolizer *symbolizer,
		    struct profile *profile);
void profile_add_growth_columns(struct profile *profile);
