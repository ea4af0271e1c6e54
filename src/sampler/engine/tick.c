#include "sampler/engine/tick.h"

#include "base/clock.h"
#include "sampler/engine/sample_thread.h"
#include "sampler/engine/stop_request.h"

/* How long stopped threads are kept waiting for one that cannot get a CPU, or for a long list. */
#define HOLD_LIMIT_NS (10 * MILLISECOND)

#define SAME_CPU_WAIT_NS (100 * MICROSECOND)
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

static void observe_unwound(struct tick_context *context, struct pending_sample *sample)
{
	const word_vec *raw = &sample->thread->table->stack.walker->raw;
	struct timeline *timeline = &sample->thread->timeline;
	sample->observation.stack =
		table_intern(&context->batch.stacks, raw->items, raw->count * sizeof *raw->items);
	sample->observation.gil = (uint8_t)sample->capture.python.gil;
	timeline_observe(timeline, sample->observation, sample->at);
	if (sample->later_at.tick)
		timeline_observe(timeline,
				 (struct observation){ sample->observation.stack, NO_SYSCALL,
						       (uint8_t)sample->later_state,
						       sample->observation.gil },
				 sample->later_at);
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
	tick_context_begin_busy(context);
	enum capture_advice advice = stack_capture_unwind(&sample->capture);
	if (sample->begins_watch)
		wait_watch_note_returns(&thread->wait, &thread->table->stack.walker->native,
					&sample->capture.stack);
	/* A better observation of the same moment will replace this one before it has any weight. */
	observe_unwound(context, sample);
	tick_context_end_busy(context);
	struct request again = { .at = sample->at, .for_registers = true, .blocked = sample->observation };
	enum stop_risk risk = sample->risk;
	vec_push(&context->spare, sample);
	if (advice == CAPTURE_IS_BEST ||
	    (advice == CAPTURE_NEEDS_REGISTERS && risk > context->stopper.tolerated) ||
	    thread->stop.phase != STOP_NONE || thread->retries++ >= RETRY_LIMIT)
		return true;
	if (advice == CAPTURE_TAKE_AGAIN) {
		thread->timeslices_at_stop = 0;
		thread->blocked = false;
		sample_thread(context, thread);
	} else if (thread_table_read_schedstat(thread, context->tick_ns) &&
		   schedstat_equal(&thread->schedstat, &thread->when_blocked)) {
		request_stop(context, thread, again, risk);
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

static void finish_pending(struct tick_context *context)
{
	do
		spin(context);
	while (unwind_one(context) || sample_dismissed(context));
}

static void sleep_until(struct tick_context *context, int64_t deadline_ns, int other_signal)
{
	/* The watchdog frees a starved sampler only after the deadline, and a thread that stops sooner must
	 * not wait so long. */
	if (context->stopper.traced.count && deadline_ns - clock_now() > PINNED_WAIT_LIMIT_NS)
		cpu_pinning_release(&context->pinning);
	cpu_pinning_keep_until(&context->pinning, deadline_ns);
	stopper_sleep(&context->stopper, deadline_ns - clock_now(), other_signal);
}

static void await_stops(struct tick_context *context, int64_t deadline_ns)
{
	for (spin(context); awaiting(context) && clock_now() < deadline_ns; requests_collect(context))
		sleep_until(context, deadline_ns, 0);
}

static bool can_pin_beside(struct thread *thread)
{
	if (thread_table_read_stat(thread, &(struct thread_stat){ 0 }) && thread->cpu != NO_CPU)
		return true;
	thread->skids_until_tick = 0;
	return false;
}

static void choose_same_cpu_threads(struct tick_context *context, const thread_table_vec *processes)
{
	context->same_cpu_threads.count = 0;
	tick_context_begin_busy(context);
	vec_each (table, processes)
		vec_each (thread, &(*table)->active)
			if (!(*table)->abandoned && context->now.tick < (*thread)->skids_until_tick &&
			    can_pin_beside(*thread))
				vec_push(&context->same_cpu_threads, *thread);
	tick_context_end_busy(context);
	if (!context->same_cpu_threads.count)
		cpu_pinning_release(&context->pinning);
}

/* Threads that will be sampled from their own CPUs can be left until the sampler gets there. */
static void prepare_all(struct tick_context *context, const thread_table_vec *processes, bool skip_same_cpu)
{
	tick_context_begin_busy(context);
	vec_each (table, processes)
		vec_each (thread, &(*table)->active)
			if (!skip_same_cpu || context->now.tick >= (*thread)->skids_until_tick)
				sample_thread_prepare(context, *thread);
	tick_context_end_busy(context);
}

/* Collecting stops after each thread keeps a stopped thread from waiting for the rest of the list. */
static void sample_all(struct tick_context *context, const thread_table_vec *processes)
{
	enum { PENDING_LIMIT = 64 };
	vec_each (table, processes) {
		vec_each (thread, &(*table)->active) {
			if ((*table)->abandoned)
				break;
			if (!(*thread)->sampled_on_own_cpu)
				sample_thread(context, *thread);
			(*thread)->sampled_on_own_cpu = false;
			if (context->holding && clock_now() < context->hold_until_ns)
				continue;
			if (context->holding)
				requests_release(context);
			if (context->pending.count >= PENDING_LIMIT)
				finish_pending(context);
			else
				requests_collect(context);
		}
	}
}

/* The sampler's own CPU comes first. The order of the others varies, since the tick may run out of time. */
static int compare_cpus(const void *left, const void *right, void *context)
{
	const int *here = context, shuffle = here[1];
	int a = (*(struct thread *const *)left)->cpu, b = (*(struct thread *const *)right)->cpu;
	return COMPARE(a == *here ? -1 : a ^ shuffle, b == *here ? -1 : b ^ shuffle);
}

static void sample_from_own_cpus(struct tick_context *context, int64_t deadline_ns)
{
	thread_vec *same_cpu_threads = &context->same_cpu_threads;
	int here = sched_getcpu();
	if (!same_cpu_threads->count)
		return;
	qsort_r(same_cpu_threads->items, same_cpu_threads->count, sizeof(struct thread *), compare_cpus,
		(int[]){ here, (int)(context->now.tick % CPU_SETSIZE) });
	for (size_t at = 0; at < same_cpu_threads->count;) {
		int cpu = same_cpu_threads->items[at]->cpu;
		/* A move ends in a nap, whose timer interrupts the thread there. On this CPU the tick's own
		 * timer has done that. */
		if ((at || cpu != here) && (!at || clock_now() < deadline_ns) &&
		    cpu_pinning_move_to(&context->pinning, cpu, 1))
			context->woke_ns = clock_now();
		for (size_t i = at; i < same_cpu_threads->count && same_cpu_threads->items[i]->cpu == cpu;
		     i++)
			sample_thread_prepare(context, same_cpu_threads->items[i]);
		for (; at < same_cpu_threads->count && same_cpu_threads->items[at]->cpu == cpu; at++) {
			sample_thread(context, same_cpu_threads->items[at]);
			same_cpu_threads->items[at]->sampled_on_own_cpu = true;
			requests_collect(context);
		}
		await_stops(context, clock_now() + SAME_CPU_WAIT_NS);
	}
}

void tick_each(struct tick_context *context, const thread_table_vec *processes, int64_t period_ns)
{
	choose_same_cpu_threads(context, processes);
	prepare_all(context, processes, true);
	sample_from_own_cpus(context, context->tick_ns + period_ns / 2);
	sample_all(context, processes);
	finish_pending(context);
}

void tick_all_at_once(struct tick_context *context, const thread_table_vec *processes)
{
	enum { PASS_LIMIT = 4 };
	context->blocked_only = true;
	sample_all(context, processes);
	finish_pending(context);
	context->blocked_only = false;

	/* The sampler can be on only one CPU at that instant (see cpu_pinning.h), so it goes to each in
	 * rotation. */
	choose_same_cpu_threads(context, processes);
	const thread_vec *same_cpu_threads = &context->same_cpu_threads;
	if (same_cpu_threads->count &&
	    cpu_pinning_move_to(
		    &context->pinning,
		    same_cpu_threads->items[(size_t)context->now.tick % same_cpu_threads->count]->cpu, 1))
		context->woke_ns = clock_now();

	/* A thread may wake another before it stops, so go round until a pass finds nothing new. */
	prepare_all(context, processes, false);
	priority_set_urgent(&context->priority, true);
	context->holding = true;
	context->hold_until_ns = clock_now() + HOLD_LIMIT_NS;
	for (int pass = 0; pass < PASS_LIMIT && context->holding; pass++) {
		size_t before = context->stopper.traced.count + context->pending.count;
		sample_all(context, processes);
		if (pass && context->stopper.traced.count + context->pending.count == before)
			break;
		await_stops(context, context->hold_until_ns);
	}
	requests_release(context);
	finish_pending(context);
}

void tick_new_threads(struct tick_context *context, const thread_table_vec *processes)
{
	vec_each (table, processes) {
		vec_each (thread, &(*table)->active) {
			if ((*thread)->sampled_ns || (*table)->abandoned)
				continue;
			sample_thread(context, *thread);
			finish_pending(context);
		}
	}
}

void tick_wait(struct tick_context *context, int64_t deadline_ns)
{
	sleep_until(context, deadline_ns, SIGNAL_WAKE);
	if (context->stopper.traced.count)
		finish_pending(context);
}
