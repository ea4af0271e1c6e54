#include "sampler/engine/stop_request.h"

#include "base/clock.h"

#include <sys/syscall.h>

enum { SKID_MEMORY_TICKS = 200 };

#define SPIN_NS (50 * MICROSECOND)

bool was_queued_before(int64_t queued_ns, int64_t instant_ns)
{
	return queued_ns > clock_now() - instant_ns + 5 * MICROSECOND;
}

bool request_stop(struct tick_context *context, struct thread *thread, struct request request)
{
	request.woke_ns = context->woke_ns;
	request.moved_ns = context->tick_ns;
	request.displaced = sched_getcpu() == thread->cpu;
	request.queued_ns = thread->schedstat.queued_ns;
	if (!stopper_ask(&context->stopper, &thread->stop, &thread->files))
		return false;
	thread->request = request;
	thread->request.asked_ns = clock_now();
	thread->refused_since_ns = 0;
	thread->blocked = false;
	if (!thread->shares_cpu && !request.displaced)
		context->spin_until_ns = thread->request.asked_ns + SPIN_NS;
	return true;
}

/* A wait for a CPU that began after the tick only shows that the sampler displaced the thread. */
static void judge_runnable(struct snapshot *snapshot, int64_t arrived_ns)
{
	struct thread *thread = snapshot->thread;
	const struct request *request = &thread->request;
	thread_table_read_schedstat(thread, arrived_ns);
	int64_t queued = thread->schedstat.queued_ns - request->queued_ns;
	/* The move to its CPU may have cost it its turn too, unless it was only just woken from a call. */
	int64_t since_ns = stop_syscall(&thread->stop) < 0 ? request->moved_ns : request->woke_ns;
	bool was_queued = was_queued_before(queued, since_ns);
	thread->shares_cpu = queued > (arrived_ns - request->asked_ns) / 2;
	snapshot->observation =
		(struct observation){ 0, NO_SYSCALL, was_queued ? STATE_QUEUED : STATE_RUNNING,
				      GIL_UNRELATED };
	if (!was_queued && stop_syscall(&thread->stop) >= 0)
		thread->skids_until_tick = request->at.tick + SKID_MEMORY_TICKS;
	snapshot->later_at = request->overdue_at;
	snapshot->later_state = thread->shares_cpu ? STATE_QUEUED : STATE_RUNNING;
}

/* A thread that is woken so often that no tick finds it asleep would have its timeout restarted for ever. */
static bool watch_repeated_wait(struct thread *thread, const struct snapshot *snapshot)
{
	struct system_call call = stop_call(&thread->stop);
	return wait_watch_resume(&thread->wait, &call,
				 thread_stop_cost(&thread->files, &call, &snapshot->registers),
				 &snapshot->registers, &thread->schedstat, thread->blocked_signals);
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
	if (stop_broke_wait(&thread->stop) && stop_syscall(&thread->stop) != SYS_restart_syscall)
		thread->broken_call = stop_syscall(&thread->stop);
}

static void copy_and_release(struct tick_context *context, struct thread *thread)
{
	const struct request *request = &thread->request;
	struct snapshot *snapshot = NULL;
	if (!stop_is_in_64_bit_code(&thread->stop)) {
		observe_marker(context, thread, MARKER_32_BIT, STATE_RUNNING);
	} else if (!request->answered) {
		snapshot = tick_context_new_snapshot(context, thread, request->at);
		stop_registers(&thread->stop, &snapshot->registers);
		struct system_call call = stop_call(&thread->stop);
		snapshot_copy(snapshot, thread->stop.user.fs_base,
			      stop_broke_wait(&thread->stop) ? &call : NULL);
	}
	bool had_to_queue = thread->shares_cpu || !was_prompt(request);
	thread->timeslices_at_stop =
		snapshot && had_to_queue && thread_table_read_schedstat(thread, request->arrived_ns)
			? thread->schedstat.timeslices
			: 0;
	stopper_release(&context->stopper, &thread->stop);
	note_release(context, thread, clock_now());
	if (!snapshot)
		return;
	snapshot->in_place = false;
	snapshot->begins_watch = stop_broke_wait(&thread->stop) && watch_repeated_wait(thread, snapshot);
	if (request->for_registers &&
	    (stop_broke_wait(&thread->stop) || request->blocked.state == STATE_STOPPED))
		snapshot->observation = request->blocked;
	else
		judge_runnable(snapshot, request->arrived_ns);
	vec_push(&context->taken, snapshot);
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
