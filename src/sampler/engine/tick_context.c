#include "sampler/engine/tick_context.h"

void tick_context_init(struct tick_context *context, pid_t own_child)
{
	*context = (struct tick_context){ 0 };
	stopper_init(&context->stopper, TOLERATED_AT_EVERY_TICK, own_child);
	cpu_pinning_init(&context->pinning);
}

void tick_context_deinit(struct tick_context *context)
{
	for (size_t i = context->unwound; i < context->pending.count; i++)
		vec_push(&context->spare, context->pending.items[i]);
	vec_each (sample, &context->spare) {
		stack_capture_deinit(&(*sample)->capture);
		free(*sample);
	}
	vec_deinit(&context->pending);
	vec_deinit(&context->spare);
	vec_deinit(&context->held);
	vec_deinit(&context->dismissed);
	vec_deinit(&context->same_cpu_threads);
	stopper_deinit(&context->stopper);
	batch_deinit(&context->batch);
}

struct pending_sample *tick_context_new_sample(struct tick_context *context, struct thread *thread,
					       struct moment at, const struct registers *registers,
					       enum register_source source)
{
	struct pending_sample *sample = context->spare.count ? context->spare.items[--context->spare.count]
							     : allocate(1, sizeof *sample);
	sample->thread = thread;
	sample->capture.thread = &thread->stack;
	sample->capture.registers = *registers;
	sample->capture.source = source;
	sample->risk = RISK_UNSAFE;
	sample->begins_watch = source == REGISTERS_FROM_PROC;
	sample->at = at;
	sample->later_at = (struct moment){ 0 };
	return sample;
}

void observe_marker(struct tick_context *context, struct thread *thread, enum marker marker, enum state state)
{
	struct observation observation = { batch_marker_stack(&context->batch, marker), NO_SYSCALL,
					   (uint8_t)state, GIL_UNRELATED };
	context->batch.met_32_bit |= marker == MARKER_32_BIT;
	timeline_observe(&thread->timeline, observation, context->now);
}
