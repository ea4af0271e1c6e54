/* One frame of a walk in progress. */
#pragma once

#include "space/space.h"
#include "unwind/cache.h"

struct cursor {
	struct unwind_cache *cache;
	const struct space *space;
	struct stack_copy *stack;
	struct registers registers;
	const struct region *region;
	struct unwind_entry *entry; /* NULL in generated code */
	uint64_t code_mask;         /* the bits of a return address that are no signature */
};

/* The frame's PC as an address in its module. */
static inline uint64_t cursor_address(const struct cursor *cursor)
{
	return cursor->registers.value[REGISTER_PC] - cursor->region->bias;
}

static inline enum go_role cursor_go_role(const struct cursor *cursor)
{
	return cursor->entry ? cursor->entry->go_role : GO_NONE;
}
