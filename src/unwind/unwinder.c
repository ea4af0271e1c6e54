#include "unwind/unwinder.h"

#include "unwind/goroutine_step.h"
#include "unwind/libunwind_step.h"
#include "unwind/link_register.h"
#include "unwind/recover.h"

enum { SIGNAL_FRAME_LIMIT = 64, SAME_STACK_BYTES = 64 << 10 };

static bool enter_frame(struct cursor *cursor, bool returned_to, struct native_stack *out)
{
	uint64_t pc = cursor->registers.value[REGISTER_PC] &= returned_to ? cursor->code_mask : UINT64_MAX;
	if (!cursor->region || pc < cursor->region->start || pc >= cursor->region->end) {
		cursor->region = space_find_region(cursor->space, pc);
		if (!cursor->region)
			return false;
		region_set_add(&out->regions, cursor->region);
		int64_t taken_ns = cursor->stack->taken_ns;
		if (taken_ns && cursor->region->found_ns > taken_ns + SAME_CODE_NS) {
			out->met_later_library = true;
			cursor->region = NULL;
			return false;
		}
	}
	const struct module *module = cursor->region->module;
	uint64_t address = cursor_address(cursor);
	cursor->entry = module->kind == MODULE_GENERATED
				? NULL
				: unwind_cache_find(cursor->cache, module, address, returned_to);
	bool exact = cursor->entry ? cursor->entry->exact : !returned_to;
	address -= !exact;
	if (cursor->caller_line_is_unknown && cursor->entry && cursor->entry->function)
		address = cursor->entry->function;
	cursor->caller_line_is_unknown = false;
	if (module->perf_history)
		address = perf_history_date(module->perf_history, address);
	vec_push(&out->frames, (struct native_frame){ code_address_of(module->id, address),
						      .sp = cursor->registers.value[REGISTER_SP] });
	return true;
}

static bool step_by_table(struct cursor *cursor)
{
	struct unwind_entry *entry = cursor->entry;
	struct registers *registers = &cursor->registers;
	if (!register_known(registers, REGISTER_FP))
		return (!rule_reads(&entry->rule, REGISTER_FP) || recover_frame_pointer(cursor)) &&
		       rule_apply(&entry->rule, registers, cursor->stack);
	uint64_t fp = registers->value[REGISTER_FP], sp = registers->value[REGISTER_SP];
	if (!rule_apply(&entry->rule, registers, cursor->stack))
		return false;
	/* FP pointed at the saved FP and the return address: note where, for recover_frame_pointer. */
	if (registers->value[REGISTER_SP] == fp + 2 * sizeof fp) {
		entry->seen_depth = fp - sp;
		entry->seen_return = registers->value[REGISTER_PC] & cursor->code_mask;
	}
	return true;
}

static bool step(struct cursor *cursor)
{
	switch (cursor->entry ? cursor->entry->kind : ENTRY_UNDESCRIBED) {
	case ENTRY_TABLE:
	case ENTRY_SIGNAL:
		return step_by_table(cursor);
	case ENTRY_IRREGULAR:
		return libunwind_step(cursor->region->module, cursor_address(cursor) - !cursor->entry->exact,
				      &cursor->registers, cursor->stack) &&
		       module_intact(cursor->region->module);
	case ENTRY_UNREADABLE:
		return false;
	default:
		return recover_caller(cursor);
	}
}

static enum unwind_end why_stuck(const struct cursor *cursor)
{
	if (cursor->stack->missed)
		return register_known(&cursor->registers, REGISTER_FP) ? UNWIND_LEFT_COPY
								       : UNWIND_SEARCHED_COPY;
	register_mask needed = cursor->space->arch->callee_saved;
	return (cursor->registers.known & needed) != needed ? UNWIND_NEEDS_REGISTERS : UNWIND_LOST;
}

static void omit_middle(struct native_stack *out)
{
	struct native_frame *frames = out->frames.items;
	size_t kept = 2 * (size_t)KEPT_AT_EACH_END, count = out->frames.count;
	if (count <= kept)
		return;
	memmove(frames + KEPT_AT_EACH_END, frames + count - KEPT_AT_EACH_END,
		KEPT_AT_EACH_END * sizeof *frames);
	out->omitted += count - kept;
	out->frames.count = kept;
}

/* clone returns 0 in the new thread, whose stack is still empty. */
static bool is_new_thread(const struct cursor *cursor)
{
	return cursor->entry && cursor->entry->after_clone &&
	       register_known(&cursor->registers, REGISTER_RESULT) &&
	       !cursor->registers.value[REGISTER_RESULT];
}

/* Does FP point to this frame, rather than to its caller's? */
static bool is_in_whole_go_frame(const struct cursor *cursor)
{
	return cursor_go_role(cursor) != GO_NONE && cursor->entry->rule.steps[0].to == REGISTER_FP;
}

/* Go always keeps frame pointers, so where the copy ends the kernel's chain of them can be trusted. */
static bool follow_chain(struct cursor *cursor, struct native_stack *out)
{
	struct frame_chain chain = goroutine_chain(cursor);
	size_t certain = out->frames.count;
	/* Before Go 1.21, the functions that switch stacks have no frame. */
	vec_last(&out->frames).lacks_caller = chain.count && !is_in_whole_go_frame(cursor);
	for (size_t i = 0; i < chain.count; i++) {
		bool returned_to = cursor_go_role(cursor) != GO_INTERRUPTS;
		cursor->registers.value[REGISTER_PC] = chain.returns[i];
		if (!enter_frame(cursor, returned_to, out) || !cursor->entry)
			break;
		if (cursor->entry->kind == ENTRY_OUTERMOST)
			return true;
		if (cursor_go_role(cursor) == GO_NONE)
			break;
		certain++;
	}
	out->frames.count = certain;
	return false;
}

/*
 * Ruby and other makers of fibers give the first function a null return address. A wrong table often leads to
 * a zero too, so the function's own instructions must agree about where its return address is.
 */
static bool is_first_on_fiber(const struct cursor *cursor, uint64_t pc, uint64_t frame_bytes)
{
	if (cursor->registers.value[REGISTER_PC] & cursor->code_mask || cursor_go_role(cursor) != GO_NONE)
		return false;
	const struct region *region = cursor->region;
	struct frame_depths depths = unwind_entry_depths(cursor->entry, region->module, pc - region->bias);
	return depths.return_address >= 0 && frame_bytes == (uint64_t)depths.caller_sp;
}

/* With a link register, the ABI ends the chain with a frame record of zeros. musl's start has no other sign.
 */
static bool has_last_frame_record(const struct cursor *cursor)
{
	const uint64_t *values = cursor->registers.value;
	uint64_t fp, pc;
	return arch_has_link_register(cursor->space->arch) &&
	       register_known(&cursor->registers, REGISTER_FP) &&
	       values[REGISTER_FP] == values[REGISTER_SP] && cursor_peek(cursor, values[REGISTER_SP], &fp) &&
	       cursor_peek(cursor, values[REGISTER_SP] + sizeof fp, &pc) && !fp && !(pc & cursor->code_mask);
}

static enum unwind_end walk(struct cursor *cursor, struct native_stack *out)
{
	struct span *used = &out->used[0], on_goroutine;
	int signal_frames = 0;
	bool returned_to = false, scheduling = false;
	for (size_t depth = 0; depth < WALK_LIMIT_FRAMES; depth++) {
		if (!enter_frame(cursor, returned_to, out))
			return UNWIND_LEFT_CODE;
		enum unwind_entry_kind kind = cursor->entry ? cursor->entry->kind : ENTRY_UNDESCRIBED;
		if (kind == ENTRY_OUTERMOST || is_new_thread(cursor))
			return UNWIND_REACHED_ROOT;
		/*
		 * Only the two ends of a very deep stack are copied. The frames between are read from the
		 * running thread, which may have changed them; but they are left out of the result.
		 */
		cursor->stack->live |= cursor->stack->has_gap && depth + 1 == KEPT_AT_EACH_END;
		if (out->frames.count == 8 * (size_t)KEPT_AT_EACH_END)
			omit_middle(out);

		uint64_t inner_sp = cursor->registers.value[REGISTER_SP];
		uint64_t inner_pc = cursor->registers.value[REGISTER_PC];
		if (!depth && !link_register_recover(cursor))
			return UNWIND_NEEDS_REGISTERS;
		bool may_be_frameless = !depth || link_register_is_known(cursor);
		cursor->stack->missed = false;
		scheduling |= cursor_go_role(cursor) == GO_SCHEDULES;
		enum goroutine_step switched = goroutine_step(cursor, scheduling);
		if (switched == GOROUTINE_STEP_AT_ROOT)
			return UNWIND_REACHED_ROOT;
		if (switched == GOROUTINE_STEP_FAILED)
			return follow_chain(cursor, out) ? UNWIND_REACHED_ROOT : UNWIND_NEEDS_GOROUTINE;
		/* How much of a goroutine's stack to copy need not be learnt. */
		if (switched == GOROUTINE_STEP_TAKEN) {
			used = &on_goroutine;
			returned_to = true;
			continue;
		}
		if (!step(cursor)) {
			/* Go handles signals on a stack of their own, and a perf event copies only that. */
			bool chained =
				signal_frames && is_in_whole_go_frame(cursor) && follow_chain(cursor, out);
			return chained || (depth && has_last_frame_record(cursor)) ? UNWIND_REACHED_ROOT
										   : why_stuck(cursor);
		}
		uint64_t sp = cursor->registers.value[REGISTER_SP];
		returned_to = kind != ENTRY_SIGNAL;
		/* A function has no frame only while its return address is in a register. */
		if (returned_to ? sp < inner_sp || (sp == inner_sp && !may_be_frameless)
				: ++signal_frames > SIGNAL_FRAME_LIMIT)
			return UNWIND_LOST;
		/* The handler ran on an alternate stack, so the walk goes on in a second span. */
		if (!returned_to && sp - inner_sp > SAME_STACK_BYTES) {
			used->end = inner_sp + SIGNAL_CONTEXT_BYTES;
			used = &out->used[1];
			used->start = sp;
		}
		used->end = sp;
		returned_to &= cursor_go_role(cursor) != GO_INTERRUPTS;
		if (kind == ENTRY_TABLE && is_first_on_fiber(cursor, inner_pc, sp - inner_sp))
			return UNWIND_REACHED_ROOT;
	}
	return UNWIND_LOST;
}

/* A signature takes the bits above an address, whose width is the kernel's choice. The highest code shows it.
 */
static uint64_t code_mask_of(const struct space *space)
{
	if (!space->arch->signs_return_addresses || !space->regions.count)
		return UINT64_MAX;
	return UINT64_MAX >> __builtin_clzll((vec_last(&space->regions).end - 1) | 1);
}

void unwind(struct unwind_cache *cache, const struct space *space, const struct registers *registers,
	    struct stack_copy *stack, struct native_stack *out)
{
	unwind_cache_trim(cache);
	struct cursor cursor = { .cache = cache,
				 .space = space,
				 .stack = stack,
				 .registers = *registers,
				 .code_mask = code_mask_of(space) };
	out->frames.count = out->omitted = out->regions.count = 0;
	out->met_later_library = false;
	out->used[0] = (struct span){ registers->value[REGISTER_SP], registers->value[REGISTER_SP] };
	out->used[1] = (struct span){ 0 };
	out->end = walk(&cursor, out);
	omit_middle(out);
}
