#include "sampler/engine/tick_context.h"

void tick_context_init(struct tick_context *context, pid_t own_child)
{
	*context = (struct tick_context){ .batch = EMPTY_BATCH };
	stopper_init(&context->stopper, own_child);
	resolver_init(&context->resolver);
	cpu_pinning_init(&context->pinning);
}

void tick_context_deinit(struct tick_context *context)
{
	for (size_t i = context->resolved; i < context->taken.count; i++)
		vec_push(&context->spare, context->taken.items[i]);
	vec_each (snapshot, &context->spare) {
		snapshot_deinit(*snapshot);
		free(*snapshot);
	}
	vec_deinit(&context->taken);
	vec_deinit(&context->spare);
	vec_deinit(&context->held);
	vec_deinit(&context->dismissed);
	vec_deinit(&context->same_cpu_threads);
	resolver_deinit(&context->resolver);
	stopper_deinit(&context->stopper);
	batch_deinit(&context->batch);
}

struct snapshot *tick_context_new_snapshot(struct tick_context *context, struct thread *thread,
					   struct moment at)
{
	struct snapshot *snapshot = context->spare.count ? context->spare.items[--context->spare.count]
							 : allocate(1, sizeof *snapshot);
	snapshot->thread = thread;
	snapshot->at = at;
	snapshot->later_at = (struct moment){ 0 };
	return snapshot;
}

void observe_marker(struct tick_context *context, struct thread *thread, enum marker marker, enum state state)
{
	struct observation observation = { batch_marker_stack(&context->batch, marker), NO_SYSCALL,
					   (uint8_t)state, GIL_UNRELATED };
	context->batch.met_32_bit |= marker == MARKER_32_BIT;
	accumulator_observe(&thread->accumulator, observation, context->now);
}
