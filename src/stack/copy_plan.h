/* How much of a thread's stack to copy: what its earlier stacks needed, and no more. */
#pragma once

#include "unwind/unwinder.h"

struct copy_plan {
	uint64_t top;                               /* where its last whole stack ended */
	bool settled;                               /* and the one before too: it is no runner of fibers */
	uint64_t bytes;                             /* to copy when the top is of no help */
	uint64_t deepest, inner_bytes, outer_bytes; /* of stacks of which only the ends are copied */
	int whole_copies;                           /* still to be made of those */
	struct span interrupted;                    /* by a signal handler on another stack */
	int interrupted_uses;
};

/* True if they are the two ends of one stack. */
bool copy_plan_spans(const struct copy_plan *plan, uint64_t sp, struct span spans[STACK_PARTS]);

/* For when the two ends were not enough. True if the next copy may do better. */
bool copy_plan_close_gap(struct copy_plan *plan);

/* True if the plan now covers more. */
bool copy_plan_learn(struct copy_plan *plan, const struct native_stack *stack);
