/* Registers and a copy of the stack in, code addresses out. */
#pragma once

#include "space/space.h"
#include "unwind/cache.h"

/* A deeper stack keeps this many frames at each end. */
enum { KEPT_AT_EACH_END = 512, WALK_LIMIT_FRAMES = 1 << 20 };

enum unwind_end {
	UNWIND_REACHED_ROOT,
	UNWIND_NEEDS_REGISTERS, /* a stop would show them */
	UNWIND_LEFT_COPY,
	UNWIND_SEARCHED_COPY, /* either a stop or a larger copy may help */
	UNWIND_LEFT_CODE,     /* a corrupt stack, or regions that are out of date */
	UNWIND_LOST,
};

struct native_frame {
	code_address code; /* within the instruction that is running, or the call */
	uint64_t sp;
};

struct native_stack {
	VEC(struct native_frame) frames; /* innermost first */
	size_t omitted;                  /* frames left out after the first KEPT_AT_EACH_END */
	enum unwind_end end;
	struct region_set regions;
	struct span used[STACK_PARTS]; /* the memory that the walk crossed */
};

void unwind(struct unwind_cache *cache, const struct space *space, const struct registers *registers,
	    struct stack_copy *stack, struct native_stack *out);
