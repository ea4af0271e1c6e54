#include "sampler/engine/sample_thread.h"

#include "base/clock.h"
#include "proc/access.h"
#include "ptrace/stop_policy.h"
#include "sampler/engine/inside_wait.h"
#include "sampler/engine/late_stop.h"
#include "sampler/engine/run_state.h"
#include "sampler/engine/stop_request.h"
#include "sampler/engine/visit_accounting.h"

/* A blocked thread that ran this recently is checked at each tick for having been woken. */
#define RECENTLY_ACTIVE_NS SECOND

/* A thread that cannot be stopped for this long is taken to have another tracer. */
#define REFUSED_FOR_GOOD_NS (200 * MILLISECOND)

static enum marker marker_of_unstoppable(const struct thread_stat *stat)
{
	return stat->is_32_bit ? MARKER_32_BIT : MARKER_KERNEL_WORKER;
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
	thread->exiting = !thread_table_read_stat(thread, stat) || stat->exiting;
	if (!thread->exiting)
		return false;
	timeline_close(&thread->timeline, context->now);
	mark_blocked(thread);
	thread->request.answered = true;
	return true;
}

/* Another pidprof lets go within microseconds; a debugger, or a change of user, does not. */
static void note_refusal(struct tick_context *context, struct thread *thread, struct purpose purpose)
{
	struct thread_table *table = thread->table;
	struct thread_stat stat;
	if (retire_if_exiting(context, thread, &stat))
		return;
	if (stat.state != 'R')
		purpose.observation.state = STATE_SLEEPING;
	observe_marker(context, thread, &purpose, MARKER_UNSAMPLED);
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
					       gil_when_runnable(asleep->gil) },
			 at);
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

static void take_stack(struct tick_context *context, struct thread *thread, const struct thread_stat *stat,
		       struct purpose purpose)
{
	/* Perf events take over after this tick. */
	if (context->choice.reason == REASON_DISTURBED_CALL && engine_choice_wants_perf(&context->choice) &&
	    !context->stop_all && !runs_python(thread))
		observe_marker(context, thread, &purpose, MARKER_UNSAMPLED);
	else if (!sample_inside_wait(context, thread, stat, purpose) &&
		 !request_stop(context, thread, (struct request){ .purpose = purpose }, RISK_NONE))
		note_refusal(context, thread, purpose);
}

/* False for a thread that has got the CPU of one that this tick has stopped, and so was not running at the
 * tick. */
static bool claim_cpu(struct tick_context *context, struct thread *thread)
{
	int cpu = displaceable_cpu(thread);
	if (cpu < 0 || cpu >= CPU_SETSIZE || thread->has_claimed_cpu)
		return true;
	thread->has_claimed_cpu = !CPU_ISSET((size_t)cpu, &context->taken_cpus);
	CPU_SET((size_t)cpu, &context->taken_cpus);
	return thread->has_claimed_cpu;
}

/* The request keeps its CPU sample. */
static void replace_purpose(struct request *request, struct purpose purpose)
{
	purpose.cpu = request->purpose.cpu;
	request->purpose = purpose;
}

/* The thread has run none of its own code since it was asked to stop, so that stack will do for this tick
 * too. */
static void extend_request(struct tick_context *context, struct thread *thread)
{
	struct request *request = &thread->request;
	struct purpose *purpose = &request->purpose;
	bool is_observing = purpose->timed && !request->answered;
	if (is_observing && MAX(purpose->at.tick, purpose->later.last_tick) == context->now.tick)
		return;
	stopper_ask_again(&thread->stop);
	bool is_running = run_state_of(context, thread) == STATE_RUNNING && claim_cpu(context, thread);
	/* A probe made the request, or the thread has since been seen blocked in the same call. */
	if (!is_observing) {
		replace_purpose(request,
				purpose_of_state(context, is_running ? STATE_RUNNING : STATE_QUEUED));
		request->answered = request->for_registers = false;
	}
	later_states_add(&purpose->later, is_running, context->now);
	if (is_running && request->delay.method == DELAY_SAMPLED_BY_TICKS &&
	    !is_left_to_perf(context, thread))
		purpose->cpu.weight_ns += context->visit_weight_ns;
}

/*
 * For a thread that is left to probes or perf events. Where it waits for a CPU is not where it uses one, so
 * each tick stops one such queued thread, if stops are allowed, and that stack stands until the next of that
 * thread's.
 */
static void observe_state(struct tick_context *context, struct thread *thread, const struct thread_stat *stat)
{
	struct purpose purpose = purpose_of_state(context, run_state_of(context, thread));
	enum queueing queueing = thread->history.queueing;
	bool may_stop =
		!is_left_to_perf(context, thread) ||
		(context->choice.asked == ENGINE_AUTO && context->choice.reason != REASON_DISTURBED_CALL);
	context->queued += purpose.observation.state == STATE_QUEUED;
	if (purpose.observation.state == STATE_RUNNING) {
		observe_stack(thread, &purpose, STACK_OF_CPU_SAMPLES, GIL_UNRELATED);
	} else if (may_stop && !context->stopped_queued &&
		   context->now.tick >= thread->queued_stop_due_tick && thread->stop.phase == STOP_NONE &&
		   !is_still_where_it_stopped(thread)) {
		thread->queued_stop_due_tick = context->now.tick + context->queued_before;
		context->stopped_queued = purpose.typical_of_queue = true;
		take_stack(context, thread, stat, purpose);
	} else if (may_stop && thread->queued_like_batch == context->batch_number) {
		observe_stack(thread, &purpose, thread->queued_like.stack, thread->queued_like.gil);
	} else if (thread->stop.phase == STOP_ASKED && !thread->request.answered &&
		   !late_stop_has_worked(thread)) {
		/* It has not run since a probe displaced it, so that probe's stop will show where it waits.
		 */
		purpose.typical_of_queue = true;
		replace_purpose(&thread->request, purpose);
	} else if (is_still_where_it_stopped(thread)) {
		observe_woken(thread, context->now);
	} else if (queueing == QUEUEING_MIXED) {
		observe_marker(context, thread, &purpose, MARKER_UNSAMPLED);
	} else {
		observe_stack(thread, &purpose,
			      queueing == QUEUEING_WOKEN ? STACK_OF_WAITS : STACK_OF_CPU_SAMPLES,
			      GIL_UNRELATED);
	}
}

static void sample_runnable(struct tick_context *context, struct thread *thread,
			    const struct thread_stat *stat)
{
	bool takes_cpu_sample = !is_left_to_perf(context, thread) && !is_left_to_probes(context, thread),
	     is_asked = thread->stop.phase == STOP_ASKED;
	if (context->blocked_only || (thread->stop.phase != STOP_NONE && !is_asked))
		return;
	/* An earlier tick is still waiting for its stop. */
	if (is_asked && (thread->request.purpose.timed || context->stop_all)) {
		extend_request(context, thread);
		return;
	}
	/* Probes or perf events see to its stacks. */
	if (is_asked || (!takes_cpu_sample && !context->stop_all && thread_is_stoppable(stat))) {
		stopper_ask_again(&thread->stop);
		observe_state(context, thread, stat);
		return;
	}
	if (is_still_where_it_stopped(thread)) {
		observe_woken(thread, context->now);
		return;
	}
	enum state state = run_state_of(context, thread);
	bool has_moved_on = state == STATE_RUNNING && !claim_cpu(context, thread);
	struct purpose purpose = purpose_of_state(context, has_moved_on ? STATE_QUEUED : state);
	purpose.typical_of_queue = state == STATE_QUEUED;
	/* A stop would find it in its work, rather than where it waited. */
	if (has_moved_on && !context->stop_all && thread->queued_like_batch == context->batch_number) {
		observe_stack(thread, &purpose, thread->queued_like.stack, thread->queued_like.gil);
		return;
	}
	if (purpose.observation.state == STATE_RUNNING && (takes_cpu_sample || !thread_is_stoppable(stat)))
		purpose.cpu.weight_ns = context->visit_weight_ns;
	if (!thread_is_stoppable(stat))
		observe_marker(context, thread, &purpose, marker_of_unstoppable(stat));
	else
		take_stack(context, thread, stat, purpose);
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

static void read_kernel_frames(struct tick_context *context, struct pending_sample *sample)
{
	struct thread *thread = sample->thread;
	tick_context_begin_busy(context);
	kernel_stack_read(&thread->table->stack.walker->kernel, &thread->files, &thread->blocked_in);
	tick_context_end_busy(context);
	vec_each (name, &thread->blocked_in)
		vec_push(&sample->capture.kernel, *name);
}

/* False if the thread ran meanwhile, so that the copy is worthless. */
static bool sample_blocked(struct tick_context *context, struct thread *thread,
			   const struct system_call *call, const struct registers *registers)
{
	struct thread_stat stat;
	struct schedstat before = thread->schedstat;
	struct pending_sample *sample = tick_context_new_sample(
		context, thread, purpose_of_state(context, STATE_SLEEPING), registers, REGISTERS_FROM_PROC);
	copy_without_stop(context, sample, call);
	if (context->kernel_frames)
		read_kernel_frames(context, sample);
	bool exiting = retire_if_exiting(context, thread, &stat);
	bool still = !exiting && thread_table_read_schedstat(thread, context->tick_ns) &&
		     schedstat_equal(&before, &thread->schedstat);
	if (!still || !thread_is_stoppable(&stat)) {
		vec_push(&context->spare, sample);
		if (still) {
			struct purpose purpose = purpose_of_state(context, blocked_state(stat.state));
			observe_marker(context, thread, &purpose, marker_of_unstoppable(&stat));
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
	sample->begins_watch = true;
	/* Anywhere else it may be in the midst of its work, which would then be given the time of its waits.
	 */
	if (number >= 0 && state != STATE_STOPPED)
		wait_sites_add(&thread->wait_sites, registers);
	if (call->kind != CALL_restart_syscall)
		thread->sleeps_on_timer = call->kind == CALL_nanosleep || call->kind == CALL_clock_nanosleep;
	sample->purpose.observation =
		(struct observation){ 0, (int16_t)MIN(MAX(number, NO_SYSCALL), INT16_MAX), (uint8_t)state,
				      GIL_UNRELATED };
	struct wait_facts wait = wait_facts_of(&thread->files, stat.state, call, registers);
	wait.fresh = clock_now() - thread->sampled_before_ns < FRESH_WAIT_NS;
	sample->risk = stop_risk_of_wait(&wait);
	vec_push(&context->pending, sample);
	wait_watch_begin(&thread->wait, &wait, registers, &thread->schedstat, &stat);
	mark_blocked(thread);
	if (thread->active_ns) {
		probe_from_now_on(context, thread);
		context->waited_ns = context->tick_ns;
		/* A stop can cut a transfer short, and some of the next will be under way when one comes. */
		if (wait.cost == COST_RESULT && syscall_is_not_restartable(call->kind) &&
		    call->kind != CALL_connect && !runs_python(thread))
			engine_choice_give_reason(&context->choice, REASON_DISTURBED_CALL);
	}
	/* This sample also stands for the ticks since an earlier request to stop, which the thread never met.
	 */
	if (thread->stop.phase == STOP_ASKED) {
		if (!thread->request.answered && thread->request.purpose.timed)
			sample->purpose.at = thread->request.purpose.at;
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

/* A steady thread's totals may be a few ticks old. One that ends loses what it has used since, so a young one
 * is read at each tick. */
static bool needs_schedstat(const struct tick_context *context, const struct thread *thread)
{
	enum { FRESH_TICKS = 4, FRESH_LIMIT_NS = 4 * MILLISECOND, YOUNG_NS = 100 * FRESH_LIMIT_NS };
	return context->tick_ns - thread->schedstat_read_ns >=
		       MIN(FRESH_TICKS * context->tick_span_ns, FRESH_LIMIT_NS) ||
	       (context->now.tick - thread->first_tick) * context->tick_span_ns < YOUNG_NS ||
	       !run_state_is_steady(context, thread) || thread->timeslices_at_stop || thread->wait.watching;
}

/* False if the thread ran during the copy, and another try may do better. */
static bool try_sample(struct tick_context *context, struct thread *thread)
{
	if (needs_schedstat(context, thread) && !thread_table_read_schedstat(thread, context->tick_ns)) {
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
		note_refusal(context, thread, purpose_of_state(context, STATE_RUNNING));
	return true;
}

void sample_thread(struct tick_context *context, struct thread *thread)
{
	if (thread->stop.phase == STOP_HELD)
		return;
	if (thread->sampled_ns != context->tick_ns) {
		thread->retries = 0;
		thread->has_claimed_cpu = false;
		thread->sampled_before_ns = thread->sampled_ns;
		thread->sampled_ns = context->tick_ns;
	}
	for (int attempt = 0; attempt < RETRY_LIMIT && !try_sample(context, thread); attempt++)
		continue;
	if (!context->blocked_only)
		account_visit(context, thread);
}

/* A kernel that does not preempt its own code lets a thread that is entering a wait get there first. */
static bool sample_entering_wait(struct tick_context *context, struct thread *thread, struct purpose purpose,
				 const struct system_call *call, const struct registers *registers)
{
	struct schedstat before = thread->schedstat;
	struct pending_sample *sample =
		tick_context_new_sample(context, thread, purpose, registers, REGISTERS_FROM_PROC);
	copy_without_stop(context, sample, call);
	bool still = thread_table_read_schedstat(thread, context->woke_ns) &&
		     schedstat_equal(&before, &thread->schedstat);
	if (still)
		vec_push(&context->pending, sample);
	else
		vec_push(&context->spare, sample);
	return still;
}

void sample_displaced_thread(struct tick_context *context, struct thread *thread, struct purpose purpose)
{
	struct system_call call;
	struct registers registers;
	struct thread_stat stat;
	enum thread_activity activity = thread_locate(&thread->files, &call, &registers);
	if (activity == THREAD_BLOCKED) {
		/* Without a real-time priority the sampler may have had to wait until then. */
		if (!priority_is_punctual(&context->priority) ||
		    !sample_entering_wait(context, thread, purpose, &call, &registers))
			observe_unplaced(context, thread, purpose.cpu.weight_ns);
	} else if (activity == THREAD_RUNNABLE && thread_table_read_stat(thread, &stat) &&
		   thread_is_stoppable(&stat)) {
		if (displaceable_cpu(thread) == context->woke_cpu)
			take_stack(context, thread, &stat, purpose);
		else
			observe_unplaced(context, thread, purpose.cpu.weight_ns);
	}
}
