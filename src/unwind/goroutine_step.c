#include "unwind/goroutine_step.h"

static bool vdso_caller_is_near(const struct cursor *cursor)
{
	enum { ALIGNMENT_LIMIT_BYTES = 64 };
	const struct registers *registers = &cursor->registers;
	int saved = cursor->space->arch->go_vdso_sp_register;
	return !register_known(registers, saved) ||
	       registers->value[saved] - registers->value[REGISTER_SP] <= ALIGNMENT_LIMIT_BYTES;
}

static enum goroutine_step apply(struct cursor *cursor, struct registers registers)
{
	if (!rule_apply(&cursor->entry->rule, &registers, cursor->stack))
		return GOROUTINE_STEP_FAILED;
	cursor->registers = registers;
	return GOROUTINE_STEP_TAKEN;
}

enum goroutine_step goroutine_step(struct cursor *cursor, bool scheduling)
{
	const struct goroutine_copy *goroutine = &cursor->stack->goroutine;
	enum go_role role = cursor_go_role(cursor);
	if (role < GO_ON_SYSTEM_STACK || (role == GO_CALLS_VDSO && vdso_caller_is_near(cursor)))
		return GOROUTINE_STEP_NOT_NEEDED;
	/* A goroutine is also preempted through morestack. */
	if (role == GO_GROWS_STACK && (scheduling || goroutine->presence == GOROUTINE_ABSENT))
		return GOROUTINE_STEP_AT_ROOT;
	if (goroutine->presence != GOROUTINE_COPIED)
		return GOROUTINE_STEP_FAILED;
	if (role == GO_CALLS_VDSO)
		return apply(cursor, cursor->registers);
	if (!register_known(&goroutine->saved, REGISTER_SP))
		return GOROUTINE_STEP_FAILED;
	if (role == GO_ON_SYSTEM_STACK)
		return apply(cursor, goroutine->saved);
	cursor->registers = goroutine->saved;
	return GOROUTINE_STEP_TAKEN;
}

struct frame_chain goroutine_chain(const struct cursor *cursor)
{
	struct frame_chain chain = cursor->stack->chain;
	const struct registers *registers = &cursor->registers;
	if (!register_known(registers, REGISTER_FP))
		return (struct frame_chain){ 0 };
	for (; chain.count && chain.fp != registers->value[REGISTER_FP]; chain.returns++, chain.count--)
		if (!stack_part_read(&cursor->stack->parts[0], chain.fp, &chain.fp))
			return (struct frame_chain){ 0 };
	return chain;
}
