#include "unwind/recover.h"

#include "arch/arch.h"

enum { WORD = 8, ALLOCA_SEARCH_BYTES = 8 << 20, CALLER_SEARCH_BYTES = 512, FUNCTION_LIMIT_BYTES = 64 << 10 };

static bool is_return_address(const struct cursor *cursor, uint64_t pc)
{
	const struct region *region;
	return cursor_return_entry(cursor, pc, &region) ||
	       (region && region->module->kind == MODULE_GENERATED);
}

/* The target of the direct call before the return address `pc`, if that is in the cursor's module; or 0. */
static uint64_t callee_of(const struct cursor *cursor, uint64_t pc)
{
	const struct region *region;
	const struct unwind_entry *entry = cursor_return_entry(cursor, pc, &region);
	return entry && region->module == cursor->region->module ? entry->callee : 0;
}

static bool set_frame_pointer(struct cursor *cursor, uint64_t depth)
{
	register_set(&cursor->registers, REGISTER_FP, cursor->registers.value[REGISTER_SP] + depth);
	return true;
}

/*
 * Does the stack above `slot` hold a return address, other than `found`, from a call of this function? Then
 * either may be stale. One that lies above another frame of this function belongs to that frame.
 */
static bool is_ambiguous(const struct cursor *cursor, uint64_t slot, uint64_t found)
{
	uint64_t function = cursor->entry->function;
	for (uint64_t pc; cursor_peek(cursor, slot, &pc); slot += WORD) {
		const struct region *region;
		const struct unwind_entry *entry = cursor_return_entry(cursor, pc, &region);
		if (!entry || region->module != cursor->region->module)
			continue;
		if (entry->callee == function && pc != found)
			return true;
		if (entry->function == function)
			break;
	}
	return false;
}

/*
 * After alloca the frame has no fixed size, so the stack is searched for its return address. The array may
 * hold return addresses that earlier calls left, so only one from a direct call of this function counts.
 */
static bool search_frame_pointer(struct cursor *cursor)
{
	uint64_t returns = cursor->registers.value[REGISTER_SP] + WORD, pc;
	for (uint64_t depth = 0;
	     depth < ALLOCA_SEARCH_BYTES && stack_read_word(cursor->stack, returns + depth, &pc);
	     depth += WORD)
		if (callee_of(cursor, pc) == cursor->entry->function)
			return !is_ambiguous(cursor, returns + depth, pc) && set_frame_pointer(cursor, depth);
	return false;
}

bool recover_frame_pointer(struct cursor *cursor)
{
	struct unwind_entry *entry = cursor->entry;
	uint64_t returns = cursor->registers.value[REGISTER_SP] + WORD, pc;
	if (entry->seen_return && cursor_peek(cursor, returns + entry->seen_depth, &pc) &&
	    (pc & cursor->code_mask) == entry->seen_return)
		return set_frame_pointer(cursor, entry->seen_depth);

	int32_t fixed =
		unwind_entry_depths(entry, cursor->region->module, cursor_address(cursor)).frame_pointer;
	if (fixed >= 0 && stack_read_word(cursor->stack, returns + (uint64_t)fixed, &pc) &&
	    is_return_address(cursor, pc))
		return set_frame_pointer(cursor, (uint64_t)fixed);

	return entry->function && search_frame_pointer(cursor);
}

static bool try_rule(struct cursor *cursor, const struct rule *rule)
{
	struct registers caller = cursor->registers;
	if (!rule_apply(rule, &caller, cursor->stack) ||
	    caller.value[REGISTER_SP] < cursor->registers.value[REGISTER_SP] ||
	    !is_return_address(cursor, caller.value[REGISTER_PC]))
		return false;
	cursor->registers = caller;
	return true;
}

/*
 * With a link register, a frame record may lie anywhere in its frame, so it does not tell the caller's SP.
 * The caller's own record does, if its table says where that is.
 */
static void find_sp_from_fp(struct cursor *cursor)
{
	uint64_t *values = cursor->registers.value;
	const struct region *region;
	const struct unwind_entry *entry = cursor_return_entry(cursor, values[REGISTER_PC], &region);
	for (uint32_t i = 0;
	     entry && register_known(&cursor->registers, REGISTER_FP) && i < entry->rule.count; i++) {
		const struct rule_step *step = &entry->rule.steps[i];
		if (step->to == REGISTER_FP && step->from == REGISTER_SP && step->load)
			values[REGISTER_SP] = MAX(values[REGISTER_SP],
						  values[REGISTER_FP] - (uint64_t)(int64_t)step->offset);
	}
}

static bool try_frame_pointer(struct cursor *cursor)
{
	enum { FRAME_LIMIT_BYTES = 1 << 20 };
	const struct registers *registers = &cursor->registers;
	struct rule rule = rule_of_frame_pointer();
	if (!register_known(registers, REGISTER_FP) ||
	    registers->value[REGISTER_FP] - registers->value[REGISTER_SP] >= FRAME_LIMIT_BYTES ||
	    !try_rule(cursor, &rule))
		return false;
	if (arch_has_link_register(cursor->space->arch))
		find_sp_from_fp(cursor);
	return true;
}

static bool return_from(struct cursor *cursor, uint64_t frame_bytes, uint64_t pc)
{
	uint64_t sp = cursor->registers.value[REGISTER_SP] + frame_bytes;
	cursor->registers.known = 0;
	register_set(&cursor->registers, REGISTER_SP, sp);
	register_set(&cursor->registers, REGISTER_PC, pc);
	return true;
}

/*
 * Looks up the stack for a return address that follows a direct call. It is this frame's if the code from the
 * call's target to this PC moves SP by just the distance at which it was found.
 */
static bool try_matching_call(struct cursor *cursor)
{
	uint64_t address = cursor_address(cursor), pc;
	for (uint64_t depth = 0; depth < CALLER_SEARCH_BYTES &&
				 cursor_peek(cursor, cursor->registers.value[REGISTER_SP] + depth, &pc);
	     depth += WORD) {
		uint64_t callee = callee_of(cursor, pc);
		struct unwind_entry *entry = cursor->entry;
		if (!callee || address - callee > FUNCTION_LIMIT_BYTES)
			continue;
		if (entry->function != callee) {
			entry->function = callee;
			entry->depths_known = false;
		}
		struct frame_depths depths = unwind_entry_depths(entry, cursor->region->module, address);
		if (depths.return_address == (int32_t)depth)
			return return_from(cursor, (uint64_t)depths.caller_sp, pc);
	}
	return false;
}

/*
 * musl's start-up functions have no tables, never return and are called through pointers, which defeats the
 * other methods. Their frames are small: take the nearest return address if it leads to an outermost frame.
 */
static bool try_nearby_root(struct cursor *cursor)
{
	enum { START_FRAME_LIMIT_BYTES = 256 };
	uint64_t pc;
	for (uint64_t depth = 0; depth < START_FRAME_LIMIT_BYTES &&
				 cursor_peek(cursor, cursor->registers.value[REGISTER_SP] + depth, &pc);
	     depth += WORD) {
		const struct region *region;
		const struct unwind_entry *entry = cursor_return_entry(cursor, pc, &region);
		/* A word that follows no call may be just a function pointer, unless it is Go's goexit. */
		if (entry && (entry->follows_call || (entry->kind == ENTRY_OUTERMOST && !entry->function)))
			return entry->kind == ENTRY_OUTERMOST && return_from(cursor, depth + WORD, pc);
	}
	return false;
}

/* In a prologue or at a return the frame pointer is the caller's, and following it would skip a frame. */
static bool try_frameless(struct cursor *cursor)
{
	uint8_t code[INSTRUCTION_LIMIT_BYTES];
	size_t size = space_read_some(cursor->space, cursor->registers.value[REGISTER_PC], code, sizeof code);
	struct instruction next = cursor->space->arch->decode(code, size);
	bool pushed = next.operation == OP_FP_FROM_SP && !next.operand;
	bool pushes = (next.operation == OP_PUSH || (next.operation == OP_SAVE && next.sp_change)) &&
		      next.reg == REGISTER_FP;
	if (!pushed && !pushes && next.operation != OP_RETURN)
		return false;
	struct rule rule = rule_empty(cursor->space->arch);
	rule_add_return(&rule, cursor->space->arch, REGISTER_SP,
			!pushed ? 0 : 2 * WORD - cursor->space->arch->call_push_bytes);
	return try_rule(cursor, &rule);
}

/*
 * A stub that only passes a call on, as those of `python -X perf` do, has a frame of one word and may leave
 * the frame pointer alone. Its few instructions are followed to their return.
 */
static bool try_trampoline(struct cursor *cursor)
{
	enum { TRAMPOLINE_LIMIT_BYTES = 24 };
	const struct region *region;
	uint64_t sp = cursor->registers.value[REGISTER_SP], pc;
	bool is_innermost = register_known(&cursor->registers, REGISTER_RESULT);
	/* This spares most generated code the system call that reads it. */
	if (!(cursor_peek(cursor, sp + WORD, &pc) && cursor_return_entry(cursor, pc, &region)) &&
	    !(is_innermost && cursor_peek(cursor, sp, &pc) && cursor_return_entry(cursor, pc, &region)))
		return false;
	uint8_t code[TRAMPOLINE_LIMIT_BYTES];
	size_t size = space_read_some(cursor->space, cursor->registers.value[REGISTER_PC], code, sizeof code);
	struct rule rule = rule_empty(cursor->space->arch);
	int64_t moved = 0;
	for (size_t at = 0; at < size;) {
		struct instruction next = cursor->space->arch->decode(code + at, size - at);
		at += next.length;
		if (next.operation == OP_RETURN && moved >= 0) {
			rule_add_return(&rule, cursor->space->arch, REGISTER_SP, moved);
			return try_rule(cursor, &rule);
		}
		if (next.operation == OP_POP && next.reg != REGISTER_PC && moved >= 0)
			rule_add(&rule, next.reg, REGISTER_SP, moved, true);
		if (next.operation == OP_PUSH || next.operation == OP_POP)
			moved += next.operation == OP_POP ? WORD : -WORD;
		else if (next.operation == OP_ADD_TO_SP)
			moved += next.operand;
		else if (next.operation != OP_OTHER && next.operation != OP_FP_FROM_SP &&
			 next.operation != OP_CALL_INDIRECT)
			break;
	}
	return false;
}

bool recover_caller(struct cursor *cursor)
{
	const struct unwind_entry *entry = cursor->entry;
	if (!entry)
		return (register_known(&cursor->registers, REGISTER_RESULT) && try_frameless(cursor)) ||
		       try_trampoline(cursor) || try_frame_pointer(cursor);
	return (entry->kind == ENTRY_WALKED && try_rule(cursor, &entry->rule)) || try_matching_call(cursor) ||
	       try_frame_pointer(cursor) || try_nearby_root(cursor);
}
