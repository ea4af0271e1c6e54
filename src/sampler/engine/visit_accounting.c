#include "sampler/engine/visit_accounting.h"

#include "sampler/engine/run_state.h"

/* A burst that is shorter can end before an ordinary thread, such as the sampler's, gets the CPU. */
#define BRIEF_BURST_NS MILLISECOND

static void note_timeslices(struct thread *thread, int64_t count, int64_t cpu_ns)
{
	enum { SMOOTHING = 8 };
	double memory = MAX(1 - (double)(thread->sampled_ns - thread->sampled_before_ns) / SECOND, 0);
	thread->timer_sleeps = thread->sleeps_on_timer ? thread->timer_sleeps * memory + (double)count : 0;
	if (!count)
		return;
	int64_t *usual_ns = &thread->usual_timeslice_ns, mean_ns = cpu_ns / count;
	*usual_ns = *usual_ns ? *usual_ns + (mean_ns - *usual_ns) / SMOOTHING : mean_ns;
}

/* A burst lasts from one wait to the next. Preemptions, stops and visits cut it into shorter pieces. */
static void judge_bursts(struct load *load, struct thread *thread, int64_t brief_ns)
{
	struct run_history *history = &thread->history;
	struct sched_details now;
	if (!thread_read_sched(&thread->files, &now))
		return;
	int64_t waits = now.waits - history->stops, bursts = waits - history->judged_waits,
		cpu_ns = now.cpu_ns - history->judged_cpu_ns;
	if (history->judged_cpu_ns && bursts <= 0)
		return;
	if (history->judged_cpu_ns && cpu_ns < bursts * brief_ns) {
		load->brief_ns += cpu_ns;
		load->brief_bursts += bursts;
	}
	history->judged_cpu_ns = now.cpu_ns;
	history->judged_waits = waits;
}

/*
 * Whether the weights of probes add up to what they could see of the thread since its last visit. Busy
 * threads that wake each other can elude half the probes, in their work and their waits alike.
 */
static bool are_weights_reliable(const struct tick_context *context, const struct thread *thread)
{
	enum { LEAST_WAKEUP_GAP_NS = 100 * MICROSECOND, SUSPENDED_TICKS = 4 };
	const struct probe_schedule *probes = &context->probes;
	return priority_is_punctual(&context->priority) && is_left_to_probes(context, thread) &&
	       !is_left_to_perf(context, thread) && !thread->real_time_priority && !context->stop_all &&
	       !probes->is_staying && probes->load.all_bursts * LEAST_WAKEUP_GAP_NS < probes->load.span_ns &&
	       thread->sampled_ns - thread->sampled_before_ns < SUSPENDED_TICKS * context->tick_span_ns;
}

static void note_switches(const struct tick_context *context, struct thread *thread, int64_t cpu_ns,
			  int64_t timeslices)
{
	if (!are_weights_reliable(context, thread)) {
		switch_time_begin_span(&thread->switch_time, context->tick_ns);
		return;
	}
	double weight_ns = (double)context->probes.weight_ns * MAX(context->probes.others_per_read, 1);
	switch_time_add_visit(&thread->switch_time,
			      (struct switch_visit){ context->tick_ns, cpu_ns, timeslices, (int64_t)weight_ns,
						     thread->phase.is_brief });
}

void account_visit(struct tick_context *context, struct thread *thread)
{
	const struct schedstat *now = &thread->schedstat, before = thread->at_visit;
	int64_t cpu_ns = MAX(now->cpu_ns - before.cpu_ns, 0), bursts = now->timeslices - before.timeslices,
		queued_ns = MAX(now->queued_ns - before.queued_ns, 0);
	struct load *load = &context->probes.load;
	thread->at_visit = *now;
	run_state_note_queueing(context, thread, queued_ns);
	note_timeslices(thread, MAX(bursts, 0), cpu_ns);
	note_switches(context, thread, cpu_ns, MAX(bursts, 0));
	burst_phase_add(&thread->phase, cpu_ns, MAX(bursts, 0), context->tick_ns);
	/* The wait fell between two ticks. */
	if (bursts && is_left_to_perf(context, thread) && !thread->probed && !thread->blocked &&
	    run_state_has_waited(thread)) {
		probe_from_now_on(context, thread);
		context->waited_ns = context->tick_ns;
	}
	thread->probed = context->tick_ns < thread->probed_until_ns;
	if (run_state_hides_wait(thread, bursts))
		thread->timeline.flags |= SPAN_HIDES_WAIT;
	load->all_ns += cpu_ns;
	load->all_bursts += bursts;
	context->batch.visited_cpu_ns += cpu_ns;
	context->batch.queued_ns += queued_ns;
	if (thread->probed && cpu_ns < bursts * MEASURABLE_BURST_NS)
		context->batch.brief_cpu_ns += cpu_ns;
	if (!cpu_ns || is_left_to_perf(context, thread))
		return;
	if (thread->real_time_priority >= MAX(context->priority.level, 1) &&
	    probe_schedule_note_outranked(&context->probes, &context->pinning, thread->last_cpu))
		load->outranking_ns += cpu_ns;
	if (!thread->probed)
		return;
	if (!thread->real_time_priority)
		load->probed_ns += cpu_ns;
	if (can_be_probed(context, thread))
		probe_schedule_note_cpu(&context->probes, displaceable_cpu(thread));
	if (!bursts || context->choice.reason || runs_python(thread))
		return;
	/* With a real-time priority, probes allow for the timer of a sleep; see wakeup_time.h. */
	if (!context->priority.level)
		judge_bursts(load, thread, BRIEF_BURST_NS);
	else if (engine_choice_heeds_light_load(&context->choice) && load_is_light(load) &&
		 !thread->sleeps_on_timer)
		judge_bursts(load, thread, MEASURABLE_BURST_NS);
	else
		thread->history.judged_cpu_ns = 0;
}
