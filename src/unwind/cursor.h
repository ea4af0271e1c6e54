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
	bool caller_line_is_unknown;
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

/* The cache's entry for `pc`, or NULL unless that can be a return address into a module. */
static inline const struct unwind_entry *cursor_return_entry(const struct cursor *cursor, uint64_t pc,
							     const struct region **region)
{
	pc &= cursor->code_mask;
	*region = space_find_region(cursor->space, pc);
	if (!*region || (*region)->module->kind == MODULE_GENERATED)
		return NULL;
	const struct unwind_entry *entry =
		unwind_cache_find(cursor->cache, (*region)->module, pc - (*region)->bias, true);
	return entry->follows_call || entry->kind == ENTRY_SIGNAL || entry->kind == ENTRY_OUTERMOST ? entry
												    : NULL;
}

/* Unlike stack_read_word, does not set `missed`: a guess that fails is no reason to copy more. */
static inline bool cursor_peek(const struct cursor *cursor, uint64_t address, uint64_t *word)
{
	return stack_part_read(&cursor->stack->parts[0], address, word) ||
	       stack_part_read(&cursor->stack->parts[1], address, word);
}
