/* Registers and a copy of the stack in, code addresses out. */
#pragma once

#include "space/space.h"
#include "unwind/cache.h"

/* A deeper stack keeps this many frames at each end. */
enum { KEPT_AT_EACH_END = 512, WALK_LIMIT_FRAMES = 1 << 20 };

enum unwind_end {
	UNWIND_REACHED_ROOT,
	UNWIND_NEEDS_REGISTERS, /* /proc shows few of a blocked thread's; a ptrace stop shows all */
	UNWIND_LEFT_COPY,       /* the caller's frame lies beyond what was copied */
	UNWIND_SEARCHED_COPY, /* the same, but with FP unknown, so a stop may help as well as a larger copy */
	UNWIND_LEFT_CODE,     /* a PC in no known region: a corrupt stack, or code that is newly mapped */
	UNWIND_NEEDS_GOROUTINE, /* the caller is on the stack of a goroutine, which was not copied */
	UNWIND_LOST,            /* no caller was found, and neither a stop nor a larger copy would help */
};

struct native_frame {
	code_address code; /* within the instruction that is running, or the call */
	uint64_t sp;
	bool lacks_caller; /* the next frame is its caller's caller */
};

struct native_stack {
	VEC(struct native_frame) frames; /* innermost first */
	size_t omitted;                  /* frames left out after the first KEPT_AT_EACH_END */
	enum unwind_end end;
	bool met_later_library; /* it ends at one that was not known until after the copy */
	struct region_set regions;
	struct span used[STACK_PARTS]; /* the memory that the walk crossed */
};

void unwind(struct unwind_cache *cache, const struct space *space, const struct registers *registers,
	    struct stack_copy *stack, struct native_stack *out);
