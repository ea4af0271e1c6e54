#include "sampler/engine/tick_context.h"

void tick_context_init(struct tick_context *context, pid_t own_child)
{
	*context = (struct tick_context){ .own_sched = -1,
					  .round = 1,
					  .batch_number = 1,
					  .last_round_ticks = 1,
					  .probes = { .due_ns = NEVER, .machine = MACHINE_LOAD_INIT } };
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
	vec_deinit(&context->candidates);
	machine_load_deinit(&context->probes.machine);
	stopper_deinit(&context->stopper);
	batch_deinit(&context->batch);
}

struct pending_sample *tick_context_new_sample(struct tick_context *context, struct thread *thread,
					       struct purpose purpose, const struct registers *registers,
					       enum register_source source)
{
	struct pending_sample *sample = context->spare.count ? context->spare.items[--context->spare.count]
							     : allocate(1, sizeof *sample);
	sample->thread = thread;
	sample->capture.thread = &thread->stack;
	sample->capture.registers = *registers;
	sample->capture.source = source;
	sample->risk = RISK_UNSAFE;
	sample->begins_watch = false;
	sample->capture.kernel.count = 0;
	sample->purpose = purpose;
	return sample;
}

void copy_without_stop(struct tick_context *context, struct pending_sample *sample,
		       const struct system_call *call)
{
	tick_context_begin_busy(context);
	stack_capture_copy(&sample->capture, 0, call);
	tick_context_end_busy(context);
}

void observe_stack(struct thread *thread, const struct purpose *purpose, uint32_t stack, uint8_t gil)
{
	struct timeline *timeline = &thread->timeline;
	/* A stack may be unwound after its thread has exited, and nothing would then end the observation. */
	if (purpose->timed && !thread->exiting) {
		timeline_observe(timeline,
				 (struct observation){ stack, purpose->observation.syscall,
						       purpose->observation.state, gil },
				 purpose->at);
		timeline_observe_later(timeline, &purpose->later, stack, gil);
	}
	bool is_timed =
		purpose->timed && (purpose->observation.state == STATE_RUNNING || purpose->later.has_run);
	int64_t delay_ns = MIN(purpose->cpu.probe_delay_ns, purpose->cpu.weight_ns);
	/* It had a CPU, even if it has since begun to wait for the GIL. */
	if (purpose->cpu.weight_ns || purpose->cpu.measured_ns)
		timeline_add_cpu_sample(
			timeline,
			(struct cpu_sample){
				stack, gil_when_runnable(gil), false, is_timed,
				purpose->cpu.weight_ns - delay_ns, purpose->at.ns,
				purpose->cpu.measured_ns + delay_ns,
				MAX(purpose->cpu.measured_ns, purpose->cpu.probed_again_ns - purpose->at.ns),
				.in_brief_phase = thread->phase.is_brief, .at_wait = purpose->cpu.at_wait });
}

void observe_marker(struct tick_context *context, struct thread *thread, const struct purpose *purpose,
		    enum marker marker)
{
	context->batch.met_32_bit |= marker == MARKER_32_BIT;
	observe_stack(thread, purpose, batch_marker_stack(&context->batch, marker), GIL_UNRELATED);
}

static void note_unplaced(struct tick_context *context, const struct thread *thread)
{
	context->batch.met_unplaced = true;
	context->batch.unplaced_native |= !runs_python(thread) && context->choice.asked == ENGINE_PTRACE;
	if (!runs_python(thread))
		engine_choice_count(&context->choice, false);
}

void observe_unstopped(struct tick_context *context, struct thread *thread, const struct purpose *purpose)
{
	note_unplaced(context, thread);
	observe_marker(context, thread, purpose, MARKER_UNPLACED);
}

static enum probe_obstacle probe_obstacle_of(const struct tick_context *context, const struct thread *thread)
{
	if (context->own_sched < 0)
		return OBSTACLE_KERNEL;
	if (thread->real_time_priority)
		return OBSTACLE_REAL_TIME;
	return thread->last_cpu == NO_CPU || cpu_pinning_is_allowed(&context->pinning, thread->last_cpu)
		       ? OBSTACLE_NONE
		       : OBSTACLE_AFFINITY;
}

void observe_unplaced(struct tick_context *context, struct thread *thread, int64_t weight_ns)
{
	enum probe_obstacle obstacle = probe_obstacle_of(context, thread);
	bool lacks_priority = !obstacle && !context->priority.level;
	note_unplaced(context, thread);
	context->batch.probe_obstacle = MAX(context->batch.probe_obstacle, obstacle);
	context->batch.unplaced_for_priority |= lacks_priority;
	observe_marker(context, thread, &(struct purpose){ .cpu.weight_ns = weight_ns },
		       lacks_priority && geteuid() ? MARKER_UNPLACED_WITHOUT_ROOT : MARKER_UNPLACED);
}
