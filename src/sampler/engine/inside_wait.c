#include "sampler/engine/inside_wait.h"

#include <errno.h>

/* How far into a tick the sampler may still nap for wait_watch_judge. */
#define JUDGING_NS MILLISECOND

/* With root, the kernel's stack of a displaced thread shows whether it is in a call. */
static enum kernel_place place_of_displaced(struct tick_context *context, struct thread *thread)
{
	scoped_vec kernel_stack frames = { 0 };
	if (displaceable_cpu(thread) == context->woke_cpu && !context->lacks_kernel_stacks)
		context->lacks_kernel_stacks =
			!kernel_stack_read(&thread->table->stack.walker->kernel, &thread->files, &frames) &&
			errno != ESRCH && errno != ENOENT;
	return kernel_stack_place(&frames);
}

/* `is_certain` tells knowledge from a verdict that only errs on the side of safety. */
static enum wait_verdict judge_wait(struct tick_context *context, struct thread *thread,
				    const struct thread_stat *stat, bool is_running, bool *is_certain)
{
	struct wait_watch *watch = &thread->wait;
	struct schedstat totals = thread->schedstat;
	*is_certain = true;
	if (!wait_watch_holds(watch, &totals, stat))
		return WAIT_LEFT;
	if (totals.timeslices == watch->asleep.timeslices)
		return WAIT_INSIDE;
	enum kernel_place place = is_running ? place_of_displaced(context, thread) : PLACE_UNKNOWN;
	if (place != PLACE_UNKNOWN)
		return place == PLACE_IN_CALL ? WAIT_INSIDE : WAIT_LEFT;
	*is_certain = false;
	/* Only so many threads can be running; the rest of a long queue is not worth a nap each. */
	if (!is_running && clock_now() - context->tick_ns >= JUDGING_NS)
		return WAIT_INSIDE;
	enum wait_verdict verdict =
		wait_watch_judge(watch, &thread->files, &totals, &context->pinning, displaceable_cpu(thread));
	context->woke_ns = clock_now();
	/* An interpreter calls a function as soon as a wait returns, so its work cannot pass for the wait. */
	*is_certain = verdict == WAIT_INSIDE && runs_python(thread);
	return verdict;
}

bool sample_inside_wait(struct tick_context *context, struct thread *thread, const struct thread_stat *stat,
			struct purpose purpose)
{
	if (!wait_watch_holds(&thread->wait, &thread->schedstat, stat))
		return false;
	struct pending_sample *sample = tick_context_new_sample(context, thread, purpose,
								&thread->wait.registers, REGISTERS_FROM_PROC);
	copy_without_stop(context, sample, NULL);
	bool is_certain;
	tick_context_begin_busy(context);
	enum wait_verdict verdict = judge_wait(context, thread, stat, purpose.cpu.weight_ns, &is_certain);
	tick_context_end_busy(context);
	/* A real-time thread may have taken the sampler's CPU for a whole burst since it was seen to run. */
	if (verdict != WAIT_LEFT && (!is_certain || thread->real_time_priority) && purpose.cpu.weight_ns) {
		observe_unplaced(context, thread, purpose.cpu.weight_ns);
		purpose.cpu.weight_ns = sample->purpose.cpu.weight_ns = 0;
	}
	if (verdict == WAIT_UNKNOWN && purpose.timed)
		observe_marker(context, thread, &purpose, MARKER_UNSAMPLED);
	sample->begins_watch = true;
	if (verdict == WAIT_INSIDE)
		vec_push(&context->pending, sample);
	else
		vec_push(&context->spare, sample);
	return verdict != WAIT_LEFT;
}
