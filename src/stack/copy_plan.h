/*
 * How much of a thread's stack to copy. The thread is paused during the copy, and nothing tells in advance
 * where its stack ends, so the plan learns that from the thread's earlier stacks.
 *
 * Usually the copy runs from the stack pointer to `top`. A thread that switches between fibers has no one
 * top, and gets a fixed number of bytes. Of a very deep stack only the two ends are copied, with a gap
 * between them, since the frames in the middle are left out of the profile anyway.
 */
#pragma once

#include "unwind/unwinder.h"

/* Start it zeroed. */
struct copy_plan {
	uint64_t top;   /* the address at which the last stack that was unwound to its root ended */
	bool settled;   /* the stack before that ended there too */
	uint64_t bytes; /* to copy when the stack pointer is not near `top` */

	/* For very deep stacks. */
	uint64_t deepest;                  /* the largest seen, in bytes */
	uint64_t inner_bytes, outer_bytes; /* to copy at each end */
	int whole_copies;                  /* to make before a gap is tried again */

	/* While a signal handler runs on an alternate stack, the code that it interrupted has a second one.
	 */
	struct span interrupted;
	int interrupted_uses; /* for how many more samples to copy it */
};

/* The memory to copy. True if the spans are the two ends of one stack. */
bool copy_plan_spans(const struct copy_plan *plan, uint64_t sp, struct span spans[STACK_PARTS]);

/* Call it when the two ends were not enough. True if the next copy may do better. */
bool copy_plan_close_gap(struct copy_plan *plan);

/* Learns from a stack that has been unwound. True if the plan now covers more of it. */
bool copy_plan_learn(struct copy_plan *plan, const struct native_stack *stack, const struct arch *arch);
