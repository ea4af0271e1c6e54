#include "sampler/engine/pending.h"

#include "base/clock.h"
#include "sampler/engine/sample_thread.h"
#include "sampler/engine/stop_request.h"
#include "stack/wait_object.h"

#define PINNED_WAIT_LIMIT_NS (2 * MILLISECOND)

/* A thread asked in an earlier tick has run none of its own code since, so nothing need wait for it. */
static bool awaiting(const struct tick_context *context)
{
	return requests_awaited(context, context->now.tick);
}

/* A stop usually comes sooner than the sampler could sleep and wake again. */
static void spin(struct tick_context *context)
{
	do
		requests_collect(context);
	while (awaiting(context) && clock_now() < context->spin_until_ns);
}

/* Whoever asks for the perf engine by name wants no stop at all. */
static bool may_stop_for_registers(const struct tick_context *context, const struct pending_sample *sample)
{
	return sample->risk <= context->stopper.tolerated &&
	       (context->stop_all || context->choice.asked != ENGINE_PERF || runs_python(sample->thread));
}

/* On a busy machine a stop comes ticks after its request, and the second stack must serve for those too. */
static void observe_or_replace(struct thread *thread, struct purpose purpose, uint32_t stack, uint8_t gil,
			       bool will_retake)
{
	struct purpose *first = &thread->retaken;
	bool is_runnable = purpose.timed && purpose.observation.state <= STATE_QUEUED;
	bool replaces = is_runnable && first->timed && first->at.ns == thread->timeline.since.ns;
	if (is_runnable && will_retake) {
		*first = replaces ? *first : purpose;
		first->cpu = (struct cpu_claim){ 0 };
		purpose.at = first->at;
		purpose.later = (struct later_states){ 0 };
	} else if (purpose.timed) {
		if (replaces)
			observe_stack(thread, first, stack, gil);
		first->timed = false;
	}
	observe_stack(thread, &purpose, stack, gil);
}

/* For a probe's sample at a wait site. */
static void add_wakeup_time(struct thread *thread, struct cpu_claim *claim)
{
	int64_t weight_ns = wakeup_time_adjust(&thread->table->wakeup_time, claim->weight_ns);
	switch_time_add_inferred(&thread->switch_time, weight_ns - claim->weight_ns);
	claim->weight_ns = weight_ns;
	claim->at_wait = true;
}

/* Unwinds one pending sample, and takes it again if that would give a better stack. False if there was none.
 */
static bool unwind_one(struct tick_context *context)
{
	if (context->unwound == context->pending.count) {
		context->unwound = context->pending.count = 0;
		return false;
	}
	struct pending_sample *sample = context->pending.items[context->unwound++];
	struct thread *thread = sample->thread;
	struct stack_walker *walker = thread->table->stack.walker;
	struct purpose purpose = sample->purpose;
	tick_context_begin_busy(context);
	enum capture_advice advice = stack_capture_unwind(&sample->capture);
	if (purpose.timed && purpose.observation.state > STATE_QUEUED)
		wait_object_append(&sample->capture);
	if (sample->begins_watch)
		wait_watch_note_returns(&thread->wait, &walker->native, &sample->capture.stack);
	bool again = purpose.timed && thread->stop.phase == STOP_NONE && thread->retries < RETRY_LIMIT &&
		     (advice == CAPTURE_TAKE_AGAIN ||
		      (advice == CAPTURE_NEEDS_REGISTERS && may_stop_for_registers(context, sample)));
	/* The next copy will be whole. A better observation of the same moment replaces this one; a CPU
	 * sample cannot. A library that is loaded only briefly may have no next one, nor may a long call. */
	if (advice == CAPTURE_TAKE_AGAIN && !purpose.cpu.probed_again_ns &&
	    (again || (!purpose.timed && !walker->native.met_later_library)))
		purpose.cpu.weight_ns = 0;
	uint32_t stack = table_intern(&context->batch.stacks, walker->raw.items,
				      walker->raw.count * sizeof *walker->raw.items);
	uint8_t gil = (uint8_t)sample->capture.python.gil;
	if (purpose.cpu.weight_ns && !purpose.timed &&
	    wait_sites_contain(&thread->wait_sites, &sample->capture.registers))
		add_wakeup_time(thread, &purpose.cpu);
	observe_or_replace(thread, purpose, stack, gil, again && advice == CAPTURE_TAKE_AGAIN);
	if (purpose.timed && thread->timeline.sink->note_capture)
		thread->timeline.sink->note_capture(&thread->timeline.sink_state, &sample->capture);
	if (purpose.typical_of_queue && again) {
		context->stopped_queued = false;
		thread->queued_stop_due_tick = 0;
	} else if (purpose.typical_of_queue && purpose.timed) {
		thread->queued_like = thread->timeline.current;
		thread->queued_like_batch = context->batch_number;
	}
	tick_context_end_busy(context);
	enum stop_risk risk = sample->risk;
	vec_push(&context->spare, sample);
	if (!again)
		return true;
	thread->retries++;
	if (advice == CAPTURE_TAKE_AGAIN) {
		thread->timeslices_at_stop = 0;
		thread->blocked = false;
		sample_thread(context, thread);
	} else if (thread_table_read_schedstat(thread, context->tick_ns) &&
		   schedstat_equal(&thread->schedstat, &thread->when_blocked)) {
		request_stop(context, thread, (struct request){ purpose, .for_registers = true }, risk);
	}
	return true;
}

/* Samples one thread again that was let go unread. False if there was none. */
static bool sample_dismissed(struct tick_context *context)
{
	if (!context->dismissed.count)
		return false;
	struct thread *thread = context->dismissed.items[--context->dismissed.count];
	thread->blocked = false;
	if (thread->stop.phase == STOP_NONE && thread->retries++ < RETRY_LIMIT)
		sample_thread(context, thread);
	return true;
}

void pending_finish(struct tick_context *context)
{
	do
		spin(context);
	while (unwind_one(context) || sample_dismissed(context));
}

static bool has_pending_observation(const struct tick_context *context, const struct thread *thread)
{
	for (size_t i = context->unwound; i < context->pending.count; i++)
		if (context->pending.items[i]->thread == thread && context->pending.items[i]->purpose.timed)
			return true;
	return false;
}

void pending_finish_for(struct tick_context *context, const struct thread *thread)
{
	while (has_pending_observation(context, thread)) {
		spin(context);
		unwind_one(context);
		spin(context);
	}
}

void pending_sleep(struct tick_context *context, int64_t deadline_ns, int other_signal)
{
	/* The watchdog frees a starved sampler only after the deadline, and a thread that stops sooner must
	 * not wait so long. */
	if (context->stopper.traced.count && context->pinning.pinned)
		deadline_ns = MIN(deadline_ns, clock_now() + PINNED_WAIT_LIMIT_NS);
	cpu_pinning_keep_until(&context->pinning, deadline_ns);
	stopper_sleep(&context->stopper, deadline_ns - clock_now(), other_signal);
}

void pending_await_stops(struct tick_context *context, int64_t deadline_ns)
{
	for (spin(context); awaiting(context) && clock_now() < deadline_ns; requests_collect(context))
		pending_sleep(context, deadline_ns, 0);
}
