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

static void count(struct tick_context *context, struct snapshot *snapshot)
{
	const word_vec *raw = &context->resolver.raw;
	struct accumulator *accumulator = &snapshot->thread->accumulator;
	snapshot->observation.stack =
		table_intern(&context->batch.stacks, raw->items, raw->count * sizeof *raw->items);
	snapshot->observation.gil = (uint8_t)snapshot->python.gil;
	accumulator_observe(accumulator, snapshot->observation, snapshot->at);
	if (snapshot->later_at.tick)
		accumulator_observe(accumulator,
				    (struct observation){ snapshot->observation.stack, NO_SYSCALL,
							  (uint8_t)snapshot->later_state,
							  snapshot->observation.gil },
				    snapshot->later_at);
}

/* Unwinds one snapshot and counts it. False if there was none. */
static bool resolve_one(struct tick_context *context)
{
	if (context->resolved == context->taken.count) {
		context->resolved = context->taken.count = 0;
		return false;
	}
	struct snapshot *snapshot = context->taken.items[context->resolved++];
	struct thread *thread = snapshot->thread;
	tick_context_begin_busy(context);
	enum resolution resolution = snapshot_resolve(snapshot, &context->resolver);
	if (snapshot->in_place || snapshot->begins_watch)
		wait_watch_note_returns(&thread->wait, &context->resolver.native, &snapshot->stack);
	/* A better observation of the same moment will replace this one before it has any weight. */
	count(context, snapshot);
	tick_context_end_busy(context);
	struct request again = { .at = snapshot->at,
				 .for_registers = true,
				 .blocked = snapshot->observation };
	vec_push(&context->spare, snapshot);
	if (resolution == RESOLVED || thread->stop.phase != STOP_NONE || thread->retries++ >= RETRY_LIMIT)
		return true;
	if (resolution == RESOLVED_TAKE_AGAIN) {
		thread->timeslices_at_stop = 0;
		thread->blocked = false;
		sample_thread(context, thread);
	} else if (thread_table_read_schedstat(thread, context->tick_ns) &&
		   schedstat_equal(&thread->schedstat, &thread->when_blocked)) {
		request_stop(context, thread, again);
	}
	return true;
}

/* False if no thread was waiting for that. */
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

static void resolve_all(struct tick_context *context)
{
	do
		spin(context);
	while (resolve_one(context) || sample_dismissed(context));
}

static void sleep_until(struct tick_context *context, int64_t deadline_ns, int other_signal)
{
	/* The guard acts only after the deadline, and a stop that comes sooner must not wait for that. */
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

/* Those that will be visited are left until then. */
static void prepare_all(struct tick_context *context, const thread_table_vec *processes, bool skip_same_cpu)
{
	tick_context_begin_busy(context);
	vec_each (table, processes)
		vec_each (thread, &(*table)->active)
			if (!skip_same_cpu || context->now.tick >= (*thread)->skids_until_tick)
				sample_thread_prepare(context, *thread);
	tick_context_end_busy(context);
}

/* Collecting between looks keeps a stopped thread from waiting for the rest of the list. */
static void sample_all(struct tick_context *context, const thread_table_vec *processes)
{
	enum { SNAPSHOT_BACKLOG = 64 };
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
			if (context->taken.count >= SNAPSHOT_BACKLOG)
				resolve_all(context);
			else
				requests_collect(context);
		}
	}
}

/* The sampler's own CPU comes first. The others take turns, since the time may run out. */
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
		/* The tick's own timer has done for this CPU what a nap does for the others. */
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
	resolve_all(context);
}

void tick_all_at_once(struct tick_context *context, const thread_table_vec *processes)
{
	enum { PASS_LIMIT = 4 };
	context->blocked_only = true;
	sample_all(context, processes);
	resolve_all(context);
	context->blocked_only = false;

	/* With one instant for all, only one CPU's thread can be spared the skid: they take turns. */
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
		size_t before = context->stopper.traced.count + context->taken.count;
		sample_all(context, processes);
		if (pass && context->stopper.traced.count + context->taken.count == before)
			break;
		await_stops(context, context->hold_until_ns);
	}
	requests_release(context);
	resolve_all(context);
}

void tick_new_threads(struct tick_context *context, const thread_table_vec *processes)
{
	vec_each (table, processes) {
		vec_each (thread, &(*table)->active) {
			if ((*thread)->sampled_ns || (*table)->abandoned)
				continue;
			sample_thread(context, *thread);
			resolve_all(context);
		}
	}
}

void tick_wait(struct tick_context *context, int64_t deadline_ns)
{
	sleep_until(context, deadline_ns, SIGNAL_WAKE);
	if (context->stopper.traced.count)
		resolve_all(context);
}
