#include "unwind/link_register.h"

enum { WORD = 8, SEARCH_BYTES = 512, PLT_STUB_BYTES = 16, JUMP_BYTES = 4 };

/* Where a call of `*address` in that region leads, past any PLT stub. Both become the callee's. */
static void follow_call(const struct space *space, const struct region **region, uint64_t *address)
{
	uint8_t code[PLT_STUB_BYTES];
	uint64_t target, slot = module_read((*region)->module, *address, code, sizeof code)
					? space->arch->plt_got_entry(code, sizeof code, *address)
					: 0;
	bool leaves = slot &&
		      space->arch->decode(code + sizeof code - JUMP_BYTES, JUMP_BYTES).operation == OP_RETURN;
	if (!leaves || !space_read(space, slot + (*region)->bias, &target, sizeof target) ||
	    !space_find_region(space, target))
		return;
	*region = space_find_region(space, target);
	*address = target - (*region)->bias;
}

/*
 * `outer_return` may be the caller's own return address, and the call before it then names the caller. That
 * is so if the function calls this one while it keeps its return address at just that depth.
 */
static struct recovered_link find_call(const struct cursor *cursor, uint64_t outer_return, uint32_t depth)
{
	struct recovered_link link = { .outer_return = outer_return & cursor->code_mask, .depth = depth };
	const struct region *home;
	const struct unwind_entry *entry = cursor_return_entry(cursor, outer_return, &home);
	if (!entry || !entry->callee)
		return link;
	uint64_t caller = entry->callee;
	follow_call(cursor->space, &home, &caller);
	scoped_vec direct_call_vec calls = code_walk_list_calls(home->module, caller, (int32_t)depth);
	vec_each (call, &calls) {
		const struct region *region = home;
		follow_call(cursor->space, &region, &call->callee);
		if (region != cursor->region ||
		    !code_walk_soon_reaches(region->module, call->callee, cursor_address(cursor)))
			continue;
		link.is_one_of_several = link.address;
		link.address = call->return_address + home->bias;
	}
	return link;
}

static uint64_t caller_sp(const struct cursor *cursor)
{
	const struct rule *rule = &cursor->entry->rule;
	for (uint32_t i = 0; i < rule->count; i++)
		if (rule->steps[i].to == REGISTER_SP && rule->steps[i].from == REGISTER_SP)
			return cursor->registers.value[REGISTER_SP] +
			       (uint64_t)(int64_t)rule->steps[i].offset;
	return 0;
}

bool link_register_recover(struct cursor *cursor)
{
	const struct arch *arch = cursor->space->arch;
	if (!arch_has_link_register(arch) || link_register_is_known(cursor) || !cursor->entry ||
	    !rule_reads(&cursor->entry->rule, arch->link_register))
		return true;
	struct recovered_link *link = &cursor->entry->link;
	uint64_t sp = caller_sp(cursor), word;
	if (!cursor_peek(cursor, sp + link->depth, &word) || (word & cursor->code_mask) != link->outer_return)
		link->address = 0;
	for (uint32_t depth = 0;
	     !link->address && depth < SEARCH_BYTES && cursor_peek(cursor, sp + depth, &word); depth += WORD)
		*link = find_call(cursor, word, depth);
	if (link->address)
		register_set(&cursor->registers, arch->link_register, link->address);
	cursor->caller_line_is_unknown = link->is_one_of_several;
	return link->address;
}
