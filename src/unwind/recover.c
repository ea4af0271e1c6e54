#include "unwind/recover.h"

#include "arch/instruction.h"
#include "proc/memory.h"

enum { WORD = 8, ALLOCA_SEARCH_BYTES = 8 << 20, CALLER_SEARCH_BYTES = 512, FUNCTION_LIMIT_BYTES = 64 << 10 };

/* The site of `pc` if it can be a return address into a module. */
static const struct site *return_site(const struct cursor *cursor, uint64_t pc, const struct region **region)
{
	*region = code_map_find(cursor->code, pc);
	if (!*region || (*region)->module->kind == MODULE_GENERATED)
		return NULL;
	const struct site *site = sites_find(cursor->sites, (*region)->module, pc - (*region)->bias, true);
	return site->follows_call || site->kind == SITE_SIGNAL || site->kind == SITE_OUTERMOST ? site : NULL;
}

static bool is_return_address(const struct cursor *cursor, uint64_t pc)
{
	const struct region *region;
	return return_site(cursor, pc, &region) || (region && region->module->kind == MODULE_GENERATED);
}

/* The function in the cursor's module that a return address shows to have been called, or 0. */
static uint64_t callee_of(const struct cursor *cursor, uint64_t pc)
{
	const struct region *region;
	const struct site *site = return_site(cursor, pc, &region);
	return site && region->module == cursor->region->module ? site->callee : 0;
}

/* Looks only at the copy: a search that finds nothing is no reason to copy more. */
static bool peek(const struct cursor *cursor, uint64_t address, uint64_t *word)
{
	return stack_part_read(&cursor->stack->parts[0], address, word) ||
	       stack_part_read(&cursor->stack->parts[1], address, word);
}

static bool set_frame_pointer(struct cursor *cursor, uint64_t depth)
{
	register_set(&cursor->registers, RBP, cursor->registers.value[RSP] + depth);
	return true;
}

/* Does a different call of this function lie beyond the one at `slot`, with no recursion to explain it? */
static bool has_rival(const struct cursor *cursor, uint64_t slot, uint64_t found)
{
	uint64_t function = cursor->site->function;
	for (uint64_t pc; peek(cursor, slot, &pc); slot += WORD) {
		const struct region *region;
		const struct site *site = return_site(cursor, pc, &region);
		if (!site || region->module != cursor->region->module)
			continue;
		if (site->callee == function && pc != found)
			return true;
		if (site->function == function)
			break;
	}
	return false;
}

/*
 * After alloca the frame has no fixed size. Stale words abound: trust only a call of this function,
 * and not even that if it may be what an earlier call left in the array.
 */
static bool search_frame_pointer(struct cursor *cursor)
{
	uint64_t returns = cursor->registers.value[RSP] + WORD, pc;
	for (uint64_t depth = 0;
	     depth < ALLOCA_SEARCH_BYTES && stack_read_word(cursor->stack, returns + depth, &pc);
	     depth += WORD)
		if (callee_of(cursor, pc) == cursor->site->function)
			return !has_rival(cursor, returns + depth, pc) && set_frame_pointer(cursor, depth);
	return false;
}

bool recover_frame_pointer(struct cursor *cursor)
{
	struct site *site = cursor->site;
	uint64_t returns = cursor->registers.value[RSP] + WORD, pc;
	if (site->seen_return && peek(cursor, returns + site->seen_depth, &pc) && pc == site->seen_return)
		return set_frame_pointer(cursor, site->seen_depth);

	int32_t fixed = site_depths(site, cursor->region->module, cursor_address(cursor)).frame_pointer;
	if (fixed >= 0 && stack_read_word(cursor->stack, returns + (uint64_t)fixed, &pc) &&
	    is_return_address(cursor, pc))
		return set_frame_pointer(cursor, (uint64_t)fixed);

	return site->function && search_frame_pointer(cursor);
}

static bool try_rule(struct cursor *cursor, const struct rule *rule)
{
	struct registers caller = cursor->registers;
	if (!rule_apply(rule, &caller, cursor->stack) || caller.value[RSP] <= cursor->registers.value[RSP] ||
	    !is_return_address(cursor, caller.value[RIP]))
		return false;
	cursor->registers = caller;
	return true;
}

static bool try_frame_pointer(struct cursor *cursor)
{
	enum { FRAME_LIMIT_BYTES = 1 << 20 };
	const struct registers *registers = &cursor->registers;
	struct rule rule = rule_of_frame_pointer();
	return register_known(registers, RBP) &&
	       registers->value[RBP] - registers->value[RSP] < FRAME_LIMIT_BYTES && try_rule(cursor, &rule);
}

static bool return_from(struct cursor *cursor, uint64_t depth, uint64_t pc)
{
	uint64_t sp = cursor->registers.value[RSP] + depth + WORD;
	cursor->registers.known = 0;
	register_set(&cursor->registers, RSP, sp);
	register_set(&cursor->registers, RIP, pc);
	return true;
}

/* A return address is this frame's if the function that it called gets here at just that depth. */
static bool try_matching_call(struct cursor *cursor)
{
	uint64_t address = cursor_address(cursor), pc;
	for (uint64_t depth = 0;
	     depth < CALLER_SEARCH_BYTES && peek(cursor, cursor->registers.value[RSP] + depth, &pc);
	     depth += WORD) {
		uint64_t callee = callee_of(cursor, pc);
		struct site *site = cursor->site;
		if (!callee || address - callee > FUNCTION_LIMIT_BYTES)
			continue;
		if (site->function != callee) {
			site->function = callee;
			site->depths_known = false;
		}
		if (site_depths(site, cursor->region->module, address).return_address == (int32_t)depth)
			return return_from(cursor, depth, pc);
	}
	return false;
}

/* musl's start-up functions never return and are called through pointers, but the root is close by. */
static bool try_nearby_root(struct cursor *cursor)
{
	enum { START_FRAME_LIMIT_BYTES = 256 };
	uint64_t pc;
	for (uint64_t depth = 0;
	     depth < START_FRAME_LIMIT_BYTES && peek(cursor, cursor->registers.value[RSP] + depth, &pc);
	     depth += WORD) {
		const struct region *region;
		const struct site *site = return_site(cursor, pc, &region);
		/* Of the roots that follow no call, only Go's cannot be a mere pointer to a function. */
		if (site && (site->follows_call || (site->kind == SITE_OUTERMOST && !site->function)))
			return site->kind == SITE_OUTERMOST && return_from(cursor, depth, pc);
	}
	return false;
}

/* In a prologue or at a return the frame pointer is the caller's, and following it would skip a frame. */
static bool try_frameless(struct cursor *cursor)
{
	uint8_t code[INSTRUCTION_LIMIT_BYTES];
	size_t size = memory_read_some(cursor->stack->tid, cursor->registers.value[RIP], code, sizeof code);
	struct instruction next = instruction_decode(code, size);
	bool pushed = next.operation == OP_BP_FROM_SP && !next.operand;
	if (!pushed && next.operation != OP_RETURN && !(next.operation == OP_PUSH && next.reg == RBP))
		return false;
	struct rule rule = EMPTY_RULE;
	rule_add(&rule, RIP, RSP, pushed ? WORD : 0, true);
	rule_add(&rule, RSP, RSP, pushed ? 2 * WORD : WORD, false);
	return try_rule(cursor, &rule);
}

bool recover_caller(struct cursor *cursor)
{
	const struct site *site = cursor->site;
	if (!site)
		return (register_known(&cursor->registers, RAX) && try_frameless(cursor)) ||
		       try_frame_pointer(cursor);
	return (site->kind == SITE_WALKED && try_rule(cursor, &site->rule)) || try_matching_call(cursor) ||
	       try_frame_pointer(cursor) || try_nearby_root(cursor);
}
