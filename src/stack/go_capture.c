#include "stack/go_capture.h"

enum { GOROUTINE_LIMIT_BYTES = 1 << 20, INTERRUPTED_LIMIT_BYTES = 64 << 10, SYSTEM_TOP_BYTES = 16 << 10 };

static struct span top_of(struct span stack, uint64_t bytes)
{
	return (struct span){ stack.end - MIN(stack.end - stack.start, bytes), stack.end };
}

static struct span goroutine_span(const struct go_current *current, bool in_handler)
{
	enum { VDSO_FRAME_BYTES = 64 };
	uint64_t sp = span_holds(current->stack, current->vdso_sp) ? current->vdso_sp - VDSO_FRAME_BYTES
								   : current->saved_sp;
	/* Only the walk will tell where the signal interrupted it. */
	if (in_handler)
		return top_of(current->stack, INTERRUPTED_LIMIT_BYTES);
	if (!span_holds(current->stack, sp))
		return (struct span){ 0 };
	return (struct span){ sp, sp + MIN(current->stack.end - sp, GOROUTINE_LIMIT_BYTES) };
}

void go_capture_copy(const struct go_process *process, uint64_t sp, struct stack_copy *stack)
{
	const struct go_thread *thread = go_threads_find(process, sp);
	struct goroutine_copy *goroutine = &stack->goroutine;
	struct go_current current;
	if (!thread || !go_thread_read_current(process, stack->space, thread, &current))
		return;
	bool in_handler = span_holds(thread->signal_stack, sp);
	if (in_handler)
		stack_part_copy(&goroutine->system_stack, stack->space,
				top_of(thread->system_stack, SYSTEM_TOP_BYTES));
	goroutine->presence = current.exists ? GOROUTINE_COPIED : GOROUTINE_ABSENT;
	if (!current.exists)
		return;
	stack_part_copy(&goroutine->stack, stack->space, goroutine_span(&current, in_handler));
	goroutine->saved.known = 0;
	/* It is not, for a moment, while the stack is being moved. */
	if (!span_holds(current.stack, current.saved_sp))
		return;
	register_set(&goroutine->saved, REGISTER_PC, current.saved_pc);
	register_set(&goroutine->saved, REGISTER_SP, current.saved_sp);
	register_set(&goroutine->saved, REGISTER_FP, current.saved_fp);
	if (arch_has_link_register(stack->space->arch))
		register_set(&goroutine->saved, stack->space->arch->link_register, current.saved_link);
}

bool go_capture_learn(struct go_process *process, uint64_t sp, const struct stack_copy *stack)
{
	if (stack->goroutine.presence == GOROUTINE_COPIED)
		return false;
	go_threads_refresh(process, stack->space);
	return stack->goroutine.presence == GOROUTINE_UNKNOWN && go_threads_find(process, sp);
}
