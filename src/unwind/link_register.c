#include "unwind/link_register.h"

enum { WORD = 8, SEARCH_BYTES = 512, CANDIDATE_LIMIT = 8, PLT_STUB_LIMIT_BYTES = 24 };

/* A function may begin by loading a variable, too; a stub goes straight on to its jump. */
static uint64_t got_entry_of_stub(const struct module *module, uint64_t address)
{
	const struct arch *arch = module->image.arch;
	uint8_t code[PLT_STUB_LIMIT_BYTES];
	size_t size = module_read_some(module, address, code, sizeof code);
	struct instruction next = { .operation = OP_OTHER };
	for (size_t at = 0; at < size && next.operation == OP_OTHER; at += next.length)
		next = arch->decode(code + at, size - at);
	return next.operation == OP_RETURN ? arch->plt_got_entry(code, size, address) : 0;
}

/* Where a call of `*address` in that region leads, past any PLT stub. Both become the callee's. */
static void follow_call(const struct space *space, const struct region **region, uint64_t *address)
{
	uint64_t target, slot = got_entry_of_stub((*region)->module, *address);
	if (!slot || !space_read(space, slot + (*region)->bias, &target, sizeof target) ||
	    !space_find_region(space, target))
		return;
	*region = space_find_region(space, target);
	*address = target - (*region)->bias;
}

/* 0 if it is not known. */
static uint64_t function_of(const struct cursor *cursor, uint64_t return_address)
{
	const struct region *region;
	const struct unwind_entry *entry = cursor_return_entry(cursor, return_address, &region);
	return entry ? entry->function : 0;
}

/*
 * `outer_return` may be the caller's own return address, and the call before it then names the caller. That
 * is so if the function calls this one while it keeps its return address at just that depth.
 */
static struct recovered_link find_call(const struct cursor *cursor, uint64_t outer_return, uint32_t depth,
				       int *candidates)
{
	struct recovered_link link = { .outer_return = outer_return & cursor->code_mask, .depth = depth };
	const struct region *home;
	const struct unwind_entry *entry = cursor_return_entry(cursor, outer_return, &home);
	if (!entry || !entry->callee)
		return link;
	++*candidates;
	uint64_t caller = entry->callee;
	follow_call(cursor->space, &home, &caller);
	scoped_vec direct_call_vec calls = code_walk_list_calls(home->module, caller, (int32_t)depth);
	vec_each (call, &calls) {
		const struct region *region = home;
		follow_call(cursor->space, &region, &call->callee);
		if (region != cursor->region ||
		    !code_walk_soon_reaches(region->module, call->callee, cursor_address(cursor)))
			continue;
		uint64_t found = call->return_address + home->bias, function = function_of(cursor, found);
		/* The walk follows tail calls, so the others may be another function's. */
		if (link.address && (!function || function != function_of(cursor, link.address)))
			return (struct recovered_link){ 0 };
		link.is_one_of_several = link.address;
		link.address = found;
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
	int candidates = 0;
	for (uint32_t depth = 0; !link->address && candidates < CANDIDATE_LIMIT && depth < SEARCH_BYTES &&
				 cursor_peek(cursor, sp + depth, &word);
	     depth += WORD)
		*link = find_call(cursor, word, depth, &candidates);
	if (link->address)
		register_set(&cursor->registers, arch->link_register, link->address);
	cursor->caller_line_is_unknown = link->is_one_of_several;
	return link->address;
}
