#include "sampler/engine/sample_thread.h"

#include "base/clock.h"
#include "proc/access.h"
#include "ptrace/stop_policy.h"
#include "sampler/engine/stop_request.h"

/* A blocked thread that ran this recently is checked at each tick for having been woken. */
#define RECENTLY_ACTIVE_NS SECOND

/* How far into a tick the sampler may still nap for wait_watch_judge. */
#define JUDGING_NS MILLISECOND

/* A thread that cannot be stopped for this long is taken to have another tracer. */
#define REFUSED_FOR_GOOD_NS (200 * MILLISECOND)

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

/* Reads the stat file. True for a thread that is exiting, or a main thread that has exited before the others.
 */
static bool retire_if_exiting(struct tick_context *context, struct thread *thread, struct thread_stat *stat)
{
	if (thread_table_read_stat(thread, stat) && !stat->exiting)
		return false;
	timeline_close(&thread->timeline, context->now);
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
	if (context->tick_ns - thread->refused_since_ns < REFUSED_FOR_GOOD_NS)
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
	const struct observation *asleep = &thread->timeline.current;
	timeline_observe(&thread->timeline,
			 (struct observation){ asleep->stack, NO_SYSCALL, STATE_QUEUED,
					       asleep->gil == GIL_HELD ? GIL_HELD : GIL_UNRELATED },
			 at);
}

/* For a thread that is not stopped, and whose copy may take long. */
static void copy_without_stop(struct tick_context *context, struct pending_sample *sample,
			      const struct system_call *call)
{
	tick_context_begin_busy(context);
	stack_capture_copy(&sample->capture, 0, call);
	tick_context_end_busy(context);
}

/* False if the thread has left the call that it slept in, and so may be stopped. */
static bool sample_inside_wait(struct tick_context *context, struct thread *thread,
			       const struct thread_stat *stat)
{
	struct wait_watch *watch = &thread->wait;
	if (!wait_watch_holds(watch, &thread->schedstat, stat))
		return false;
	struct pending_sample *sample = tick_context_new_sample(context, thread, context->now,
								&watch->registers, REGISTERS_FROM_PROC);
	copy_without_stop(context, sample, NULL);
	struct schedstat after = thread->schedstat;
	int64_t instant_ns = context->woke_ns;
	enum wait_verdict verdict = wait_watch_holds(watch, &after, stat) ? WAIT_INSIDE : WAIT_LEFT;
	/* Only so many threads can be running; the rest of a long queue is not worth a nap each. */
	if (verdict == WAIT_INSIDE && after.timeslices != watch->asleep.timeslices &&
	    clock_now() - context->tick_ns < JUDGING_NS) {
		tick_context_begin_busy(context);
		verdict = wait_watch_judge(watch, &thread->files, &after, &context->pinning, thread->cpu);
		tick_context_end_busy(context);
		context->woke_ns = clock_now();
	}
	if (verdict != WAIT_INSIDE) {
		vec_push(&context->spare, sample);
		if (verdict == WAIT_UNKNOWN)
			observe_marker(context, thread, MARKER_UNSAMPLED, STATE_RUNNING);
		return verdict == WAIT_UNKNOWN;
	}
	bool queued = schedstat_equal(&after, &thread->schedstat) ||
		      was_queued_before(after.queued_ns - thread->schedstat.queued_ns, instant_ns);
	sample->observation =
		(struct observation){ 0, NO_SYSCALL, queued ? STATE_QUEUED : STATE_RUNNING, GIL_UNRELATED };
	vec_push(&context->pending, sample);
	return true;
}

/*
 * A thread must get a CPU in order to stop, and then queues for one again. If each tick asked it anew, it
 * would spend every timeslice on stopping, and never run.
 */
static bool is_still_where_it_stopped(const struct thread *thread)
{
	return thread->timeslices_at_stop && thread->timeslices_at_stop == thread->schedstat.timeslices &&
	       thread->timeline.open;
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
		 !request_stop(context, thread, (struct request){ .at = context->now }, RISK_NONE))
		note_refusal(context, thread);
}

static enum state blocked_state(char letter)
{
	/* A thread on its way to a run queue looks blocked, but is runnable. */
	if (letter == 'R')
		return STATE_QUEUED;
	return letter == 'D'                    ? STATE_UNINTERRUPTIBLE
	       : letter == 'T' || letter == 't' ? STATE_STOPPED
						: STATE_SLEEPING;
}

/* False if the thread ran meanwhile, so that the copy is worthless. */
static bool sample_blocked(struct tick_context *context, struct thread *thread,
			   const struct system_call *call, const struct registers *registers)
{
	struct thread_stat stat;
	struct schedstat before = thread->schedstat;
	struct pending_sample *sample =
		tick_context_new_sample(context, thread, context->now, registers, REGISTERS_FROM_PROC);
	copy_without_stop(context, sample, call);
	bool exiting = retire_if_exiting(context, thread, &stat);
	bool still = !exiting && thread_table_read_schedstat(thread, context->tick_ns) &&
		     schedstat_equal(&before, &thread->schedstat);
	if (!still || !thread_is_stoppable(&stat)) {
		vec_push(&context->spare, sample);
		if (still) {
			observe_unstoppable(context, thread, &stat, blocked_state(stat.state));
			mark_blocked(thread);
		}
		return still || exiting;
	}
	int number = call->kind == CALL_restart_syscall && thread->interrupted_call >= 0
			     ? thread->interrupted_call
			     : call->number;
	enum state state = blocked_state(stat.state);
	if (state == STATE_QUEUED)
		number = NO_SYSCALL;
	sample->observation = (struct observation){ 0, (int16_t)MIN(MAX(number, NO_SYSCALL), INT16_MAX),
						    (uint8_t)state, GIL_UNRELATED };
	struct wait_facts wait = wait_facts_of(&thread->files, stat.state, call, registers);
	wait.fresh = clock_now() - thread->sampled_before_ns < FRESH_WAIT_NS;
	sample->risk = stop_risk_of_wait(&wait);
	vec_push(&context->pending, sample);
	wait_watch_begin(&thread->wait, &wait, registers, &thread->schedstat, &stat);
	mark_blocked(thread);
	/* This sample also stands for the ticks since an earlier request to stop, which the thread never met.
	 */
	if (thread->stop.phase == STOP_ASKED) {
		if (!thread->request.answered)
			sample->at = thread->request.at;
		thread->request.answered = true;
		if (sample->risk <= context->stopper.tolerated)
			stopper_ask_again(&thread->stop);
	}
	return true;
}

/* Ticks do not check whether a long-blocked thread has been woken, but schedstat later shows how long it
 * queued. */
static void backdate_waking(const struct tick_context *context, struct thread *thread)
{
	int64_t queued_ns = thread->schedstat.queued_ns - thread->when_blocked.queued_ns,
		period_ns = SECOND / context->batch.facts.rate_hz, ticks = queued_ns / period_ns;
	if (ticks > 0 && thread->timeline.open && thread->timeline.current.state > STATE_QUEUED)
		observe_woken(thread, (struct moment){ context->now.tick - ticks,
						       context->now.ns - ticks * period_ns });
}

/* False if the thread has run. One that has been woken but has had no CPU yet still has its old stack. */
static bool keep_blocked_sample(struct tick_context *context, struct thread *thread)
{
	if (!schedstat_equal(&thread->schedstat, &thread->when_blocked))
		return false;
	if (context->tick_ns - thread->active_ns > RECENTLY_ACTIVE_NS || !thread->timeline.open ||
	    thread->timeline.current.state == STATE_QUEUED ||
	    thread_locate(&thread->files, &(struct system_call){ 0 }, &(struct registers){ 0 }) !=
		    THREAD_RUNNABLE)
		return true;
	if (!thread_table_read_schedstat(thread, context->tick_ns) ||
	    !schedstat_equal(&thread->schedstat, &thread->when_blocked))
		return false;
	observe_woken(thread, context->now);
	return true;
}

/* False if the thread ran during the copy, and another try may do better. */
static bool try_sample(struct tick_context *context, struct thread *thread)
{
	bool known = thread->prepared;
	thread->prepared = false;
	if (!known && !thread_table_read_schedstat(thread, context->tick_ns)) {
		timeline_close(&thread->timeline, context->now);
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
