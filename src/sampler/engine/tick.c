#include "sampler/engine/tick.h"

#include "base/clock.h"
#include "sampler/engine/pending.h"
#include "sampler/engine/run_state.h"
#include "sampler/engine/sample_thread.h"
#include "sampler/engine/stop_request.h"

/* How long stopped threads are kept waiting for one that cannot get a CPU, or for a long list. */
#define HOLD_LIMIT_NS (10 * MILLISECOND)

/*
 * A tick may take a quarter of its slot, up to this. What it has no time for is left to the next, so a round
 * over thousands of threads takes several ticks. Each thread's observation then stands for longer.
 */
#define TICK_LIMIT_NS (2 * MILLISECOND)
enum { FEW_THREADS = 32, LEAST_VISITS = 4 };

enum { PENDING_LIMIT = 16 };

/* Collecting stops after each thread keeps a stopped thread from waiting for the rest of the list. */
static void visit(struct tick_context *context, struct thread *thread, int64_t ticks)
{
	/* Held threads must not wait for unwinding, and a hold begins with nothing pending. */
	if (!context->holding)
		pending_finish_for(context, thread);
	context->visit_weight_ns = ticks * context->tick_span_ns;
	sample_thread(context, thread);
	if (context->holding && clock_now() < context->hold_until_ns)
		return;
	requests_release(context);
	if (context->pending.count >= PENDING_LIMIT)
		pending_finish(context);
	else
		requests_collect(context);
}

/* Once the hold is over, a second visit would only sample the released threads twice. */
static void visit_all(struct tick_context *context, const thread_table_vec *processes, bool again)
{
	vec_each (table, processes)
		vec_each (thread, &(*table)->active)
			if (!(*table)->abandoned && (!again || context->holding))
				visit(context, *thread, 1);
}

static int64_t deadline_of_tick(const thread_table_vec *processes, int64_t period_ns)
{
	size_t active = 0;
	vec_each (table, processes)
		active += (*table)->active.count;
	return active <= FEW_THREADS ? NEVER : clock_now() + MIN(period_ns / 4, TICK_LIMIT_NS);
}

void tick_each(struct tick_context *context, const thread_table_vec *processes, int64_t period_ns)
{
	int64_t deadline_ns = deadline_of_tick(processes, period_ns);
	int visits = 0;
	bool partial = false;
	vec_each (table, processes) {
		vec_each (each, &(*table)->active) {
			struct thread *thread = *each;
			bool is_due = thread->round != context->round;
			if ((*table)->abandoned)
				break;
			/* These are few, and their stops are CPU samples. */
			if (!thread->sampled_ns || run_state_is_steady(context, thread)) {
				thread->round = context->round;
				visit(context, thread, 1);
			} else if (is_due && !partial &&
				   !(partial = visits++ >= LEAST_VISITS && clock_now() > deadline_ns)) {
				thread->round = context->round;
				visit(context, thread, context->last_round_ticks);
			} else {
				thread->timeline.flags |= SPAN_IS_SPARSE;
			}
		}
	}
	pending_finish(context);
	context->round_ticks++;
	context->batch.partial_ticks += partial;
	int64_t *longest_ns = &context->batch.facts.longest_round_ns;
	if (context->round_ticks > 1)
		*longest_ns = MAX(*longest_ns, context->round_ns);
	if (partial)
		return;
	context->round++;
	context->last_round_ticks = context->round_ticks;
	context->round_ticks = context->round_ns = 0;
}

int64_t tick_all_at_once(struct tick_context *context, const thread_table_vec *processes)
{
	enum { PASS_LIMIT = 4 };
	context->blocked_only = true;
	visit_all(context, processes, false);
	pending_finish(context);
	context->blocked_only = false;

	/* A thread may wake another before it stops, so go round until a pass finds nothing new. */
	priority_set_urgent(&context->priority, true);
	context->holding = true;
	int64_t began_ns = clock_now();
	context->hold_until_ns = began_ns + HOLD_LIMIT_NS;
	for (int pass = 0; pass < PASS_LIMIT && context->holding; pass++) {
		size_t before = context->stopper.traced.count + context->pending.count;
		visit_all(context, processes, pass > 0);
		if (pass && context->stopper.traced.count + context->pending.count == before)
			break;
		pending_await_stops(context, context->hold_until_ns);
	}
	int64_t held_ns = MIN(clock_now() - began_ns, HOLD_LIMIT_NS);
	context->batch.met_split_tick |= !context->holding || held_ns == HOLD_LIMIT_NS;
	requests_release(context);
	pending_finish(context);
	return held_ns;
}

void tick_new_threads(struct tick_context *context, const thread_table_vec *processes)
{
	vec_each (table, processes) {
		vec_each (thread, &(*table)->active) {
			if ((*thread)->sampled_ns || (*table)->abandoned)
				continue;
			visit(context, *thread, 1);
			pending_finish(context);
		}
	}
}

void tick_wait(struct tick_context *context, int64_t deadline_ns)
{
	pending_sleep(context, deadline_ns, SIGNAL_WAKE);
	run_state_note_waking(context, clock_now());
	if (context->stopper.traced.count)
		pending_finish(context);
}
