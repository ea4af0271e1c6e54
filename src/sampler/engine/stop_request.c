#include "sampler/engine/stop_request.h"

#include "base/clock.h"
#include "proc/memory.h"
#include "ptrace/call_repair.h"
#include "sampler/engine/late_stop.h"

#define SPIN_NS (50 * MICROSECOND)

bool request_stop(struct tick_context *context, struct thread *thread, struct request request,
		  enum stop_risk risk)
{
	request.woke_ns = context->woke_ns;
	request.asked_tick = context->now.tick;
	request.displaced = sched_getcpu() == displaceable_cpu(thread);
	bool will_spin = request.purpose.observation.state != STATE_QUEUED && !request.displaced;
	if (will_spin && !context->stopper.traced.count && runs_python(thread))
		memory_warm_up();
	if (!stopper_ask(&context->stopper, &thread->stop, &thread->files, risk))
		return false;
	thread->request = request;
	thread->request.asked_ns = clock_now();
	late_stop_begin(context, thread);
	/* The thread has had time to load code since its page faults were read. */
	if (thread->request.asked_ns - context->woke_ns > SAME_CODE_NS)
		space_doubt_regions(&thread->table->stack.space);
	thread->history.stops++;
	thread->refused_since_ns = 0;
	thread->blocked &= !request.purpose.timed;
	if (will_spin)
		context->spin_until_ns = thread->request.asked_ns + SPIN_NS;
	return true;
}

/* A thread that is woken so often that no tick finds it asleep would have its timeout restarted for ever. */
static bool watch_repeated_wait(struct thread *thread)
{
	const struct thread_state *state = &thread->stop.state;
	struct wait_facts wait = wait_facts_of(&thread->files, 'R', &state->call, &state->registers);
	return wait_watch_resume(&thread->wait, &wait, &state->registers, &thread->schedstat,
				 thread->blocked_signals);
}

static bool was_prompt(const struct request *request)
{
	return request->arrived_ns - request->asked_ns <= 2 * SPIN_NS;
}

static void note_release(struct tick_context *context, struct thread *thread, int64_t released_ns)
{
	const struct request *request = &thread->request;
	/* A thread that first had to get a CPU, or leave the kernel, was not paused meanwhile. */
	int64_t paused_ns = !was_prompt(request) ? thread->stop.began_ns
			    : request->displaced ? request->woke_ns
						 : request->asked_ns;
	capture_facts_add_pause(&context->batch.facts, released_ns - paused_ns);
	if (stop_broke_wait(&thread->stop) && thread->stop.state.call.kind != CALL_restart_syscall)
		thread->interrupted_call = thread->stop.state.call.number;
}

/* A request takes microseconds to reach another CPU, and is met early at the end of a system call. */
static bool may_have_run_on_into_call(const struct thread *thread)
{
	return thread->stop.state.call.number >= 0 && !thread->request.displaced &&
	       was_prompt(&thread->request);
}

static bool has_moved_on(const struct thread *thread, const struct purpose *purpose, bool probeable)
{
	const struct system_call *call = &thread->stop.state.call;
	if (purpose_saw_thread_run(purpose) || (thread->request.displaced && probeable))
		return false;
	bool is_wait = call->number >= 0 && syscall_stop_cost(call, 0, false) != COST_RESULT;
	/* Without probes every sample would have that bias, and not only a thread's first. */
	return stop_broke_wait(&thread->stop) ||
	       (!probeable && (is_wait || may_have_run_on_into_call(thread)));
}

/* Leaves the purpose with a CPU sample only if the stack is still the one of that instant. */
static void check_cpu_sample(struct tick_context *context, struct pending_sample *sample)
{
	struct thread *thread = sample->thread;
	struct purpose *purpose = &sample->purpose;
	if (!purpose->cpu.weight_ns)
		return;
	bool probeable = can_be_probed(context, thread);
	if (thread->stop.state.call.number >= 0)
		probe_from_now_on(context, thread);
	if (!has_moved_on(thread, purpose, probeable)) {
		if (!runs_python(thread))
			engine_choice_count(&context->choice, true);
		if (may_have_run_on_into_call(thread)) {
			thread->doubtful.count++;
			thread->doubtful.weight_ns += purpose->cpu.weight_ns;
		}
		return;
	}
	int64_t weight_ns = purpose->cpu.weight_ns;
	purpose->cpu.weight_ns = 0;
	/* Probes will take its later samples. */
	if (probeable)
		return;
	observe_unplaced(context, thread, weight_ns);
	/* Nor is the wall time surely the call's; but --stop-all and dump ask for the stop's stack. */
	if (purpose->timed && !context->stop_all && !stop_broke_wait(&thread->stop) &&
	    may_have_run_on_into_call(thread)) {
		observe_stack(thread, purpose, batch_marker_stack(&context->batch, MARKER_UNPLACED),
			      (uint8_t)sample->capture.python.gil);
		context->batch.unplaced_python |= runs_python(thread);
		purpose->timed = false;
	}
}

static void copy_and_release(struct tick_context *context, struct thread *thread)
{
	const struct request *request = &thread->request;
	const struct thread_state *state = &thread->stop.state;
	struct purpose purpose = request->purpose;
	enum state before = purpose.observation.state;
	bool broke_wait = stop_broke_wait(&thread->stop);
	bool still_blocked = request->for_registers && (broke_wait || before == STATE_STOPPED);
	purpose.timed &= !request->answered;
	purpose.cpu.measured_ns = was_prompt(request) ? 0 : late_stop_measure(thread);
	if (request->for_registers && !still_blocked)
		purpose.observation = purpose_of_state(context, STATE_RUNNING).observation;
	struct pending_sample *sample = NULL;
	if (state->in_32_bit_code) {
		observe_marker(context, thread, &purpose, MARKER_32_BIT);
	} else if (purpose.timed || purpose.cpu.weight_ns || purpose.cpu.measured_ns) {
		sample = tick_context_new_sample(context, thread, purpose, &state->registers,
						 still_blocked && before != STATE_QUEUED
							 ? REGISTERS_OF_BLOCKED
							 : REGISTERS_OF_RUNNING);
		stack_capture_copy(&sample->capture, state->thread_pointer, broke_wait ? &state->call : NULL);
	}
	bool had_to_queue = before == STATE_QUEUED || !was_prompt(request);
	thread->timeslices_at_stop =
		sample && purpose.timed && had_to_queue &&
				(thread->schedstat_read_ns == request->arrived_ns ||
				 thread_table_read_schedstat(thread, request->arrived_ns))
			? thread->schedstat.timeslices
			: 0;
	/* A watch counts the CPU time from here, and a steady thread's may be old. */
	if (broke_wait && thread->schedstat_read_ns < context->tick_ns)
		thread_table_read_schedstat(thread, request->arrived_ns);
	stopper_release(&context->stopper, &thread->stop);
	note_release(context, thread, clock_now());
	if (!runs_python(thread) && !context->stop_all && call_is_disturbed_by_stops(&thread->stop))
		engine_choice_give_reason(&context->choice, REASON_DISTURBED_CALL);
	if (!sample)
		return;
	sample->begins_watch = broke_wait && watch_repeated_wait(thread);
	for (size_t i = 0; still_blocked && i < thread->blocked_in.count; i++)
		vec_push(&sample->capture.kernel, thread->blocked_in.items[i]);
	if (context->stop_all && purpose.timed && before == STATE_RUNNING &&
	    may_have_run_on_into_call(thread))
		context->batch.held_in_calls_ns += context->visit_weight_ns;
	check_cpu_sample(context, sample);
	vec_push(&context->pending, sample);
}

/* A new sample serves for this tick. The earlier ones that awaited the stop keep their states, with no stack.
 */
static void retake_later(struct tick_context *context, struct thread *thread)
{
	struct purpose purpose = thread->request.purpose;
	purpose.cpu.weight_ns = 0;
	if (!thread->request.answered && purpose.at.tick < context->now.tick &&
	    purpose.observation.state <= STATE_QUEUED)
		observe_marker(context, thread, &purpose, MARKER_UNSAMPLED);
	vec_push(&context->dismissed, thread);
}

void requests_collect(struct tick_context *context)
{
	for (struct stop *stop; (stop = stopper_poll(&context->stopper));) {
		struct thread *thread = (struct thread *)stop;
		thread->request.arrived_ns = clock_now();
		if (stop->dismissed_ns) {
			note_release(context, thread, stop->dismissed_ns);
			late_stop_note_dismissal(context, thread);
			if (thread->request.purpose.timed)
				retake_later(context, thread);
		} else if (context->holding) {
			vec_push(&context->held, thread);
		} else {
			copy_and_release(context, thread);
		}
	}
}

size_t requests_awaited(const struct tick_context *context, int64_t since_tick)
{
	size_t count = 0;
	vec_each (stop, &context->stopper.traced) {
		const struct thread *thread = (const struct thread *)*stop;
		count += (*stop)->phase == STOP_ASKED && !thread->request.answered &&
			 thread->request.asked_tick >= since_tick;
	}
	return count;
}

void requests_release(struct tick_context *context)
{
	if (!context->holding)
		return;
	context->holding = false;
	vec_each (thread, &context->held)
		copy_and_release(context, *thread);
	context->held.count = 0;
	requests_collect(context);
	priority_set_urgent(&context->priority, false);
}
