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

/* A raw stack that was seen running. */
struct running_stack {
	const void *raw;
	size_t bytes;
	const struct identity *identity;
	int64_t cpu_ns;
};

typedef VEC(struct running_stack) running_stack_vec;

/* Shares the rise since the last call among the stacks that have run since, by their CPU time. */
void growth_add(struct growth *growth, pid_t tid, const running_stack_vec *stacks,
		const struct capture_facts *facts);

void growth_collect(const struct growth *growth, struct stack_symbolizer *symbolizer,
		    struct profile *profile);
void profile_add_growth_columns(struct profile *profile);
