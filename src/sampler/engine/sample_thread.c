#include "sampler/engine/sample_thread.h"

#include "base/clock.h"
#include "proc/access.h"
#include "ptrace/stop_policy.h"
#include "sampler/engine/stop_request.h"

#include <sys/syscall.h>

#define HOT_NS SECOND
#define JUDGING_NS MILLISECOND
#define TAKEN_OVER_NS (200 * MILLISECOND)

static void observe_unstoppable(struct tick_context *context, struct thread *thread,
				const struct thread_stat *stat, enum state state)
{
	observe_marker(context, thread, stat->is_32_bit ? MARKER_32_BIT : MARKER_KERNEL_WORKER, state);
}

static void mark_blocked(struct thread *thread)
{
	thread->blocked = true;
	thread->when_blocked = thread->schedstat;
}

/* A thread that is exiting, or a main thread that has exited and lingers until the others do. */
static bool retire_if_exiting(struct tick_context *context, struct thread *thread, struct thread_stat *stat)
{
	if (thread_table_read_stat(thread, stat) && !stat->exiting)
		return false;
	accumulator_close(&thread->accumulator, context->now);
	mark_blocked(thread);
	thread->request.answered = true;
	return true;
}

/* Another pidprof lets go within microseconds; a debugger, or a change of user, does not. */
static void note_refusal(struct tick_context *context, struct thread *thread)
{
	struct thread_table *table = thread->table;
	struct thread_stat stat;
	if (retire_if_exiting(context, thread, &stat))
		return;
	observe_marker(context, thread, MARKER_UNSAMPLED, stat.state == 'R' ? STATE_RUNNING : STATE_SLEEPING);
	if (!thread->refused_since_ns)
		thread->refused_since_ns = context->tick_ns;
	if (context->tick_ns - thread->refused_since_ns < TAKEN_OVER_NS)
		return;
	thread->refused_since_ns = 0;
	bool untraced = access_check_untraced(table->process.pid, thread->files.tid, &context->notice);
	/* A thread that seldom runs may have met another pidprof twice in a row. */
	if (untraced && thread_locate(&thread->files, &(struct system_call){ 0 }, &(struct registers){ 0 }) !=
				THREAD_HIDDEN)
		return;
	if (untraced)
		access_explain(table->process.pid, thread->files.tid, &context->notice);
	table->abandoned = true;
}

/* For a thread that is runnable, but has run none of its own code since its stack was last taken. */
static void observe_woken(struct thread *thread, struct moment at)
{
	const struct observation *asleep = &thread->accumulator.current;
	accumulator_observe(&thread->accumulator,
			    (struct observation){ asleep->stack, NO_SYSCALL, STATE_QUEUED,
						  asleep->gil == GIL_HELD ? GIL_HELD : GIL_UNRELATED },
			    at);
}

/* For a thread that is not stopped, and whose copy may take long. */
static void copy_in_place(struct tick_context *context, struct snapshot *snapshot,
			  const struct system_call *call)
{
	tick_context_begin_busy(context);
	snapshot_copy(snapshot, 0, call);
	tick_context_end_busy(context);
}

/* False if the thread has left the call that it slept in, and so may be stopped. */
static bool sample_inside_wait(struct tick_context *context, struct thread *thread,
			       const struct thread_stat *stat)
{
	struct wait_watch *watch = &thread->wait;
	if (!wait_watch_holds(watch, thread->files.tid, &thread->schedstat, stat))
		return false;
	struct snapshot *snapshot = tick_context_new_snapshot(context, thread, context->now);
	snapshot->registers = watch->registers;
	copy_in_place(context, snapshot, NULL);
	struct schedstat after = thread->schedstat;
	int64_t instant_ns = context->woke_ns;
	enum wait_verdict verdict =
		wait_watch_holds(watch, thread->files.tid, &after, stat) ? WAIT_INSIDE : WAIT_LEFT;
	/* Only so many threads can be running; the rest of a long queue is not worth a nap each. */
	if (verdict == WAIT_INSIDE && after.timeslices != watch->asleep.timeslices &&
	    clock_now() - context->tick_ns < JUDGING_NS) {
		tick_context_begin_busy(context);
		verdict = wait_watch_judge(watch, &thread->files, &after, &context->pinning, thread->cpu);
		tick_context_end_busy(context);
		context->woke_ns = clock_now();
	}
	if (verdict != WAIT_INSIDE) {
		vec_push(&context->spare, snapshot);
		if (verdict == WAIT_UNKNOWN)
			observe_marker(context, thread, MARKER_UNSAMPLED, STATE_RUNNING);
		return verdict == WAIT_UNKNOWN;
	}
	bool queued = schedstat_equal(&after, &thread->schedstat) ||
		      was_queued_before(after.queued_ns - thread->schedstat.queued_ns, instant_ns);
	snapshot->observation =
		(struct observation){ 0, NO_SYSCALL, queued ? STATE_QUEUED : STATE_RUNNING, GIL_UNRELATED };
	snapshot->in_place = true;
	snapshot->may_stop = false;
	vec_push(&context->taken, snapshot);
	return true;
}

/*
 * A thread must get a CPU in order to stop, and then queues for one again. If each tick asked it anew, it
 * would spend every turn on stopping, and never run.
 */
static bool is_still_where_it_stopped(const struct thread *thread)
{
	return thread->timeslices_at_stop && thread->timeslices_at_stop == thread->schedstat.timeslices &&
	       thread->accumulator.open;
}

static void sample_runnable(struct tick_context *context, struct thread *thread,
			    const struct thread_stat *stat)
{
	if (thread->stop.phase == STOP_ASKED && thread->request.at.tick < context->now.tick) {
		stopper_ask_again(&thread->stop);
		if (!thread->request.overdue_at.tick)
			thread->request.overdue_at = context->now;
	}
	if (thread->stop.phase != STOP_NONE || context->blocked_only)
		return;
	if (!thread_is_stoppable(stat))
		observe_unstoppable(context, thread, stat, STATE_RUNNING);
	else if (is_still_where_it_stopped(thread))
		observe_woken(thread, context->now);
	else if (!sample_inside_wait(context, thread, stat) &&
		 !request_stop(context, thread, (struct request){ .at = context->now }))
		note_refusal(context, thread);
}

static enum state blocked_state(char message)
{
	/* A thread on its way to a run queue looks blocked, but is runnable. */
	if (message == 'R')
		return STATE_QUEUED;
	return message == 'D'                     ? STATE_UNINTERRUPTIBLE
	       : message == 'T' || message == 't' ? STATE_STOPPED
						  : STATE_SLEEPING;
}

/* Under seccomp, pidprof's death in the middle of the stop would leave the thread to enter restart_syscall.
 */
static bool takes_no_harm(const struct thread *thread, const struct system_call *call, enum stop_cost cost,
			  enum state state)
{
	if ((state != STATE_SLEEPING && state != STATE_QUEUED) ||
	    (thread->files.filtered && syscall_needs_restart_syscall(call)))
		return false;
	return cost == COST_NOTHING ||
	       (cost == COST_TIMEOUT && clock_now() - thread->sampled_before_ns < FRESH_WAIT_NS) ||
	       (state == STATE_QUEUED && !syscall_is_at_risk_while_waking(call, cost));
}

/* False if the thread ran meanwhile, so that the copy is worthless. */
static bool sample_blocked(struct tick_context *context, struct thread *thread,
			   const struct system_call *call, const struct registers *registers)
{
	struct thread_stat stat;
	struct schedstat before = thread->schedstat;
	struct snapshot *snapshot = tick_context_new_snapshot(context, thread, context->now);
	snapshot->registers = *registers;
	copy_in_place(context, snapshot, call);
	bool exiting = retire_if_exiting(context, thread, &stat);
	bool still = !exiting && thread_table_read_schedstat(thread, context->tick_ns) &&
		     schedstat_equal(&before, &thread->schedstat);
	if (!still || !thread_is_stoppable(&stat)) {
		vec_push(&context->spare, snapshot);
		if (still) {
			observe_unstoppable(context, thread, &stat, blocked_state(stat.state));
			mark_blocked(thread);
		}
		return still || exiting;
	}
	int number = call->number == SYS_restart_syscall && thread->broken_call >= 0 ? thread->broken_call
										     : call->number;
	enum state state = blocked_state(stat.state);
	if (state == STATE_QUEUED)
		number = NO_SYSCALL;
	snapshot->observation = (struct observation){ 0, (int16_t)MIN(MAX(number, NO_SYSCALL), INT16_MAX),
						      (uint8_t)state, GIL_UNRELATED };
	snapshot->in_place = true;
	enum stop_cost cost = thread_stop_cost(&thread->files, call, registers);
	snapshot->may_stop = stat.state == 'T' || takes_no_harm(thread, call, cost, state);
	vec_push(&context->taken, snapshot);
	wait_watch_begin(&thread->wait, call, cost, registers, &thread->schedstat, &stat);
	mark_blocked(thread);
	/* A stop that is still awaited has been answered for, up to now. */
	if (thread->stop.phase == STOP_ASKED) {
		if (!thread->request.answered)
			snapshot->at = thread->request.at;
		thread->request.answered = true;
		if (snapshot->may_stop)
			stopper_ask_again(&thread->stop);
	}
	return true;
}

/* No tick asks whether a long sleeper has been woken, but its wait for a CPU shows afterwards. */
static void backdate_waking(const struct tick_context *context, struct thread *thread)
{
	int64_t queued_ns = thread->schedstat.queued_ns - thread->when_blocked.queued_ns,
		period_ns = SECOND / context->batch.facts.rate_hz, ticks = queued_ns / period_ns;
	if (ticks > 0 && thread->accumulator.open && thread->accumulator.current.state > STATE_QUEUED)
		observe_woken(thread, (struct moment){ context->now.tick - ticks,
						       context->now.ns - ticks * period_ns });
}

/* False if the thread has run. One that has been woken but has had no CPU yet still has its old stack. */
static bool keep_blocked_sample(struct tick_context *context, struct thread *thread)
{
	if (!schedstat_equal(&thread->schedstat, &thread->when_blocked))
		return false;
	if (context->tick_ns - thread->active_ns > HOT_NS || !thread->accumulator.open ||
	    thread->accumulator.current.state == STATE_QUEUED ||
	    thread_locate(&thread->files, &(struct system_call){ 0 }, &(struct registers){ 0 }) !=
		    THREAD_RUNNABLE)
		return true;
	if (!thread_table_read_schedstat(thread, context->tick_ns) ||
	    !schedstat_equal(&thread->schedstat, &thread->when_blocked))
		return false;
	observe_woken(thread, context->now);
	return true;
}

static bool try_sample(struct tick_context *context, struct thread *thread)
{
	bool known = thread->prepared;
	thread->prepared = false;
	if (!known && !thread_table_read_schedstat(thread, context->tick_ns)) {
		accumulator_close(&thread->accumulator, context->now);
		return true;
	}
	if (thread->blocked && keep_blocked_sample(context, thread))
		return true;
	bool was_running = !thread->blocked;
	if (!was_running)
		backdate_waking(context, thread);
	thread->blocked = false;
	struct thread_stat stat;
	if (was_running && retire_if_exiting(context, thread, &stat))
		return true;
	struct system_call call;
	struct registers registers;
	enum thread_activity activity = was_running && stat.state == 'R'
						? THREAD_RUNNABLE
						: thread_locate(&thread->files, &call, &registers);
	if (activity == THREAD_RUNNABLE && !was_running && retire_if_exiting(context, thread, &stat))
		return true;
	/* A thread that has just stopped for us is not blocked. */
	if (activity == THREAD_BLOCKED && thread->stop.phase != STOP_NONE) {
		enum stop_phase phase = thread->stop.phase;
		requests_collect(context);
		if (thread->stop.phase != phase)
			return true;
	}
	if (activity == THREAD_BLOCKED)
		return sample_blocked(context, thread, &call, &registers);
	if (activity == THREAD_RUNNABLE)
		sample_runnable(context, thread, &stat);
	else
		note_refusal(context, thread);
	return true;
}

void sample_thread_prepare(const struct tick_context *context, struct thread *thread)
{
	thread->prepared =
		thread->stop.phase == STOP_NONE && thread_table_read_schedstat(thread, context->tick_ns);
}

void sample_thread(struct tick_context *context, struct thread *thread)
{
	if (thread->stop.phase == STOP_HELD)
		return;
	if (thread->sampled_ns != context->tick_ns) {
		thread->retries = 0;
		thread->sampled_before_ns = thread->sampled_ns;
		thread->sampled_ns = context->tick_ns;
	}
	for (int attempt = 0; attempt < RETRY_LIMIT && !try_sample(context, thread); attempt++)
		continue;
}
