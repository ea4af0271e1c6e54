#include "sampler/engine/probe.h"

#include "base/random.h"
#include "sampler/engine/late_stop.h"
#include "sampler/engine/pending.h"
#include "sampler/engine/run_state.h"
#include "sampler/engine/sample_thread.h"

#include <math.h>

/* A sampler that cannot preempt, and wakes later than this, has waited for the target to make way. */
#define LATE_NS (100 * MICROSECOND)

#define STOP_WAIT_NS (100 * MICROSECOND)

/*
 * Nothing names the displaced thread, so each candidate must be read. To keep the cost flat, a probe reads
 * those that were lately found and a random run of the others, whose samples weigh more in proportion.
 */
enum { FAVOURED_PROBES = 32, LEAST_OTHERS = 32, MOST_OTHERS = 160 };

/* Between those limits a probe reads one other thread for each such span of the mean gap, which is a little
 * over twice what a read takes.
 */
#define SPAN_PER_READ_NS (6 * MICROSECOND)

/*
 * With no other thread runnable, a probe can only have met one on its way into a wait. That is rare, so among
 * many candidates only one in so many such probes searches, and weighs more.
 */
enum { PROBES_PER_LONE_SEARCH = 4 };

static int compare_by_last_find(const void *left, const void *right)
{
	return COMPARE((*(struct thread *const *)right)->displaced_ns,
		       (*(struct thread *const *)left)->displaced_ns);
}

/* Returns how many are favoured. They come first. */
static size_t list_candidates(struct tick_context *context, const thread_table_vec *processes,
			      int64_t since_ns)
{
	thread_vec *candidates = &context->candidates;
	size_t favoured = 0;
	candidates->count = 0;
	vec_each (table, processes) {
		vec_each (each, &(*table)->active) {
			struct thread *thread = *each;
			/* A real-time thread gives way only when it waits, and would seem to be displaced
			 * there. */
			if (!thread->probed || thread->real_time_priority ||
			    ((*table)->dormant && context->tick_ns >= thread->probed_until_ns) ||
			    (thread->stop.phase != STOP_NONE && !late_stop_is_probed(thread)) ||
			    (*table)->abandoned || is_left_to_perf(context, thread))
				continue;
			vec_push(candidates, thread);
			if (thread->displaced_ns > since_ns && favoured < FAVOURED_PROBES) {
				vec_last(candidates) = candidates->items[favoured];
				candidates->items[favoured++] = thread;
			}
		}
	}
	if (favoured)
		qsort(candidates->items, favoured, sizeof(struct thread *), compare_by_last_find);
	return favoured;
}

/* A sleep sets the CPU's timer only if it is to end before the others there. */
static int64_t timer_cost_ns(const struct tick_context *context, const struct thread *thread,
			     int64_t setting_ns)
{
	if (!setting_ns || !thread->sleeps_on_timer)
		return 0;
	double all_sleeps = 1;
	vec_each (each, &context->candidates)
		all_sleeps += (*each)->timer_sleeps;
	double chance = CPU_COUNT(&context->probes.cpus) * thread->timer_sleeps / all_sleeps;
	return (int64_t)(MIN(chance, 1) * (double)setting_ns);
}

static void note_age(struct tick_context *context, struct thread *thread, const struct schedstat *before,
		     int64_t weight_ns)
{
	const struct schedstat *now = &thread->schedstat;
	/* Threads that waited for its CPU start when the sampler goes to sleep, and no probe comes straight
	 * after that. So an early probe would find too few young timeslices. */
	bool sees_all_ages = context->probes.random_gap_ns >= 2 * WAKEUP_SPAN_NS;
	bool has_age = sees_all_ages && now->timeslices == before->timeslices + 1;
	int64_t delay_ns = has_age ? run_state_switch_delay(context, context->probes.due_ns) : 0;
	wakeup_time_add_sample(
		&thread->table->wakeup_time, weight_ns,
		(struct timeslice){
			.age_ns = has_age ? now->cpu_ns - before->cpu_ns - delay_ns : AGE_UNKNOWN,
			.usual_length_ns = thread->usual_timeslice_ns,
			.timer_cost_ns = timer_cost_ns(context, thread, delay_ns),
		});
}

/* Each CPU has its own clock, so a stamp from another says nothing. */
static bool left_after_due_time(struct tick_context *context, struct thread *thread,
				const struct sched_details *details)
{
	int64_t before_switch_ns = context->switched_in_ns - details->updated_ns;
	struct thread_stat stat;
	return before_switch_ns > 0 && before_switch_ns < LATE_NS &&
	       before_switch_ns < run_state_switch_delay(context, context->probes.due_ns) &&
	       thread_table_read_stat(thread, &stat) && stat.cpu == context->woke_cpu;
}

/* Leaving a CPU adds to a thread's run time, and that is cheap to check. */
static bool is_displaced(struct tick_context *context, struct thread *thread, double scale,
			 struct purpose *purpose)
{
	struct probe_schedule *probes = &context->probes;
	struct schedstat before = thread->schedstat;
	struct sched_details details;
	if (!thread_table_read_schedstat(thread, context->woke_ns) ||
	    schedstat_equal(&before, &thread->schedstat) || !thread_read_sched(&thread->files, &details))
		return false;
	run_state_read_own_switch(context);
	int64_t weight_ns = llround(scale * (double)probes->weight_ns);
	/* A sampler that cannot preempt comes late in a timeslice for that reason. */
	bool sees_wakeups = priority_is_punctual(&context->priority) && !probes->is_extra;
	if (!run_state_was_displaced(context, &details)) {
		if (sees_wakeups && left_after_due_time(context, thread, &details))
			wakeup_time_add_missed(&thread->table->wakeup_time, weight_ns);
		return false;
	}
	if (details.cpu_ns != thread->schedstat.cpu_ns)
		return false;
	if (sees_wakeups)
		note_age(context, thread, &before, weight_ns);
	struct probe_weight weight = probe_schedule_weigh(probes, details.cpu_ns - before.cpu_ns);
	purpose->cpu.probe_delay_ns = llround(scale * (double)weight.measured_ns);
	purpose->cpu.weight_ns = llround(scale * (double)weight.estimated_ns) + purpose->cpu.probe_delay_ns;
	switch_time_add_sample(&thread->switch_time, purpose->cpu.weight_ns,
			       probe_schedule_blind_share(probes));
	return true;
}

static struct thread *find_displaced(struct tick_context *context, const thread_table_vec *processes,
				     struct purpose *purpose)
{
	struct probe_schedule *probes = &context->probes;
	int64_t searches = 1;
	if (context->candidates.count > LEAST_OTHERS && machine_load_is_alone(&probes->machine)) {
		if (random_below(&probes->random, PROBES_PER_LONE_SEARCH))
			return NULL;
		searches = PROBES_PER_LONE_SEARCH;
	}
	int64_t favoured_span_ns = FAVOURED_PROBES * searches * probes->weight_ns;
	size_t favoured = list_candidates(context, processes, context->woke_ns - favoured_span_ns),
	       others = context->candidates.count - favoured,
	       read = MIN(others, MIN(MAX((size_t)(probes->mean_gap_ns / SPAN_PER_READ_NS), LEAST_OTHERS),
				      MOST_OTHERS)),
	       first = others ? random_below(&probes->random, others) : 0;
	struct thread **threads = context->candidates.items;
	probes->others_per_read = read ? (double)others / (double)read : 1;
	for (size_t i = 0; i < favoured; i++)
		if (is_displaced(context, threads[i], (double)searches, purpose))
			return threads[i];
	run_state_read_own_switch(context);
	for (size_t i = 0; i < read; i++) {
		struct thread *thread = threads[favoured + (first + i) % others];
		if (is_displaced(context, thread, (double)searches * probes->others_per_read, purpose))
			return thread;
	}
	return NULL;
}

static void sample_displaced(struct tick_context *context, const thread_table_vec *processes)
{
	struct purpose purpose = { .at = context->now };
	/* Being busy reads the sampler's CPU clock. */
	if (context->stopper.traced.count)
		run_state_read_own_switch(context);
	tick_context_begin_busy(context);
	struct thread *thread = find_displaced(context, processes, &purpose);
	tick_context_end_busy(context);
	if (!thread || !purpose.cpu.weight_ns)
		return;
	thread->displaced_ns = context->woke_ns;
	if (late_stop_is_probed(thread)) {
		probe_from_now_on(context, thread);
		late_stop_add_probe(thread, &purpose, context->woke_ns);
		return;
	}
	if (!priority_is_punctual(&context->priority) && context->woke_ns - context->probes.due_ns > LATE_NS)
		observe_unplaced(context, thread, purpose.cpu.weight_ns);
	else
		sample_displaced_thread(context, thread, purpose);
	pending_await_stops(context, clock_now() + STOP_WAIT_NS);
}

void probe(struct tick_context *context, const thread_table_vec *processes)
{
	if (context->woke_cpu == context->probes.slept_cpu)
		sample_displaced(context, processes);
	probe_schedule_move_on(&context->probes);
	pending_finish(context);
}
