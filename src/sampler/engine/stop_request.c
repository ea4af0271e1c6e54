#include "sampler/engine/stop_request.h"

#include "base/clock.h"

/* For how long a thread that stopped in a system call is sampled from its own CPU. */
enum { SKID_MEMORY_TICKS = 200 };

#define SPIN_NS (50 * MICROSECOND)

bool was_queued_before(int64_t queued_ns, int64_t instant_ns)
{
	return queued_ns > clock_now() - instant_ns + 5 * MICROSECOND;
}

bool request_stop(struct tick_context *context, struct thread *thread, struct request request,
		  enum stop_risk risk)
{
	request.woke_ns = context->woke_ns;
	request.tick_ns = context->tick_ns;
	request.displaced = sched_getcpu() == thread->cpu;
	request.queued_ns = thread->schedstat.queued_ns;
	if (!stopper_ask(&context->stopper, &thread->stop, &thread->files, risk))
		return false;
	thread->request = request;
	thread->request.asked_ns = clock_now();
	thread->refused_since_ns = 0;
	thread->blocked = false;
	if (!thread->shares_cpu && !request.displaced)
		context->spin_until_ns = thread->request.asked_ns + SPIN_NS;
	return true;
}

/* Running or queued? A wait for a CPU that began after the tick only shows that the sampler displaced the
 * thread. */
static void judge_runnable(struct pending_sample *sample, int64_t arrived_ns)
{
	struct thread *thread = sample->thread;
	const struct request *request = &thread->request;
	thread_table_read_schedstat(thread, arrived_ns);
	int64_t queued = thread->schedstat.queued_ns - request->queued_ns;
	/* The sampler may have displaced it as early as the tick's start, unless it was only just woken from
	 * a call. */
	int64_t since_ns = thread->stop.state.call.number < 0 ? request->tick_ns : request->woke_ns;
	bool was_queued = was_queued_before(queued, since_ns);
	thread->shares_cpu = queued > (arrived_ns - request->asked_ns) / 2;
	sample->observation = (struct observation){ 0, NO_SYSCALL, was_queued ? STATE_QUEUED : STATE_RUNNING,
						    GIL_UNRELATED };
	if (!was_queued && thread->stop.state.call.number >= 0)
		thread->skids_until_tick = request->at.tick + SKID_MEMORY_TICKS;
	sample->later_at = request->overdue_at;
	sample->later_state = thread->shares_cpu ? STATE_QUEUED : STATE_RUNNING;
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

static void copy_and_release(struct tick_context *context, struct thread *thread)
{
	const struct request *request = &thread->request;
	const struct thread_state *state = &thread->stop.state;
	bool broke_wait = stop_broke_wait(&thread->stop);
	bool still_blocked =
		request->for_registers && (broke_wait || request->blocked.state == STATE_STOPPED);
	struct pending_sample *sample = NULL;
	if (state->in_32_bit_code) {
		observe_marker(context, thread, MARKER_32_BIT, STATE_RUNNING);
	} else if (!request->answered) {
		sample = tick_context_new_sample(context, thread, request->at, &state->registers,
						 still_blocked && request->blocked.state != STATE_QUEUED
							 ? REGISTERS_OF_BLOCKED
							 : REGISTERS_OF_RUNNING);
		stack_capture_copy(&sample->capture, state->thread_pointer, broke_wait ? &state->call : NULL);
	}
	bool had_to_queue = thread->shares_cpu || !was_prompt(request);
	thread->timeslices_at_stop =
		sample && had_to_queue && thread_table_read_schedstat(thread, request->arrived_ns)
			? thread->schedstat.timeslices
			: 0;
	stopper_release(&context->stopper, &thread->stop);
	note_release(context, thread, clock_now());
	if (!sample)
		return;
	sample->begins_watch = broke_wait && watch_repeated_wait(thread);
	if (still_blocked)
		sample->observation = request->blocked;
	else
		judge_runnable(sample, request->arrived_ns);
	vec_push(&context->pending, sample);
}

void requests_collect(struct tick_context *context)
{
	for (struct stop *stop; (stop = stopper_poll(&context->stopper));) {
		struct thread *thread = (struct thread *)stop;
		thread->request.arrived_ns = clock_now();
		if (stop->dismissed_ns) {
			note_release(context, thread, stop->dismissed_ns);
			vec_push(&context->dismissed, thread);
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
			 thread->request.at.tick >= since_tick;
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
