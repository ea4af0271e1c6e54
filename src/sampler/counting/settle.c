#include "sampler/counting/settle.h"

#include "runtimes/python/threads.h"

#include <math.h>

/* Each amount is rounded from the running total, so that the parts add up and small ones get their turn. */
static int64_t part_of(int64_t amount, int64_t before, int64_t size, int64_t whole)
{
	if (!size)
		return 0;
	double scale = (double)amount / (double)whole;
	return llround(scale * (double)(before + size)) - llround(scale * (double)before);
}

static struct observation marker_observation(struct batch *batch, enum marker marker, enum state state)
{
	return runnable_observation(batch_marker_stack(batch, marker), state, GIL_UNRELATED);
}

static void add_measured(struct accumulator *accumulator, struct sums *sums, int64_t cpu_ns)
{
	sums->sampled_ns += cpu_ns;
	sums->measured_ns += cpu_ns;
	sums->untimed_ns += cpu_ns;
	accumulator->sampled_ns += cpu_ns;
	accumulator->measured_ns += cpu_ns;
}

/* Ticks show how long each wait lasts, but not how often it ends, so they cannot choose among several. */
static struct observation only_wait_or_unsampled(const struct accumulator *accumulator, struct batch *batch)
{
	const struct observation *wait = &accumulator->last_wait;
	bool is_only = accumulator->has_waited && wait->syscall != NO_SYSCALL;
	for (uint32_t id = 0; is_only && id < table_count(&accumulator->counts); id++) {
		struct observation other = accumulator_observation_at(accumulator, id);
		is_only = other.state <= STATE_QUEUED || other.stack == wait->stack;
	}
	return is_only ? runnable_observation(wait->stack, STATE_RUNNING, gil_when_runnable(wait->gil))
		       : marker_observation(batch, MARKER_UNSAMPLED, STATE_RUNNING);
}

static void settle_unsampled_switches(struct accumulator *accumulator, struct batch *batch, int64_t cpu_ns)
{
	struct observation observation = only_wait_or_unsampled(accumulator, batch);
	add_measured(accumulator, accumulator_sums_of(accumulator, observation), cpu_ns);
	vec_each (track, &accumulator->tracks) {
		track->switches = observation;
		track->switches_ns = cpu_ns;
	}
}

void accumulator_settle_switches(struct accumulator *accumulator, struct batch *batch,
				 struct switch_cost cost)
{
	if (!cost.ns)
		return;
	accumulator->brief.measured_ns += cost.in_brief_phase_ns;
	int64_t whole = 0, before = 0;
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++)
		whole += accumulator_sums_at(accumulator, id)->at_wait_ns;
	if (!whole) {
		settle_unsampled_switches(accumulator, batch, cost.ns);
		return;
	}
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		struct sums *sums = accumulator_sums_at(accumulator, id);
		add_measured(accumulator, sums, part_of(cost.ns, before, sums->at_wait_ns, whole));
		before += sums->at_wait_ns;
	}
	vec_each (track, &accumulator->tracks)
		track_scale_waits(track, 1 + (double)cost.ns / (double)whole);
}

/* Reweighs the samples of brief phases so that they get those phases' CPU time. With system time in a row of
 * its own, that is not known. */
static void balance_phases(struct accumulator *accumulator)
{
	enum { LEAST_SAMPLES = 5 };
	int64_t brief_cpu_ns = accumulator->brief.cpu_ns - accumulator->brief.measured_ns,
		other_cpu_ns = accumulator->cpu_ns - accumulator->measured_ns - brief_cpu_ns,
		other_ns =
			accumulator->sampled_ns - accumulator->measured_ns - accumulator->brief.estimated_ns;
	if (accumulator->unseen_ns || brief_cpu_ns <= 0 || other_cpu_ns <= 0 ||
	    MIN(accumulator->brief.samples, accumulator->cpu_samples - accumulator->brief.samples) <
		    LEAST_SAMPLES)
		return;
	double factor = (double)brief_cpu_ns / (double)other_cpu_ns * (double)other_ns /
			(double)accumulator->brief.estimated_ns;
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		struct sums *sums = accumulator_sums_at(accumulator, id);
		int64_t change_ns = llround((double)sums->brief_ns * (factor - 1));
		sums->untimed_ns += part_of(change_ns, 0, sums->untimed_ns, sums->sampled_ns);
		sums->sampled_ns += change_ns;
		accumulator->sampled_ns += change_ns;
	}
}

static void share_cpu_time(struct accumulator *accumulator, struct batch *batch)
{
	int64_t measured_ns = MIN(accumulator->measured_ns, accumulator->cpu_ns),
		rest_ns = accumulator->cpu_ns - measured_ns,
		all_weights = accumulator->sampled_ns - accumulator->measured_ns, measured_before = 0,
		weights_before = 0;
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		struct sums *sums = accumulator_sums_at(accumulator, id);
		int64_t weight = sums->sampled_ns - sums->measured_ns;
		sums->weights.cpu_ns =
			part_of(measured_ns, measured_before, sums->measured_ns, accumulator->measured_ns) +
			part_of(rest_ns, weights_before, weight, all_weights);
		measured_before += sums->measured_ns;
		weights_before += weight;
		sums->untimed_ns = part_of(sums->weights.cpu_ns, 0, sums->untimed_ns, sums->sampled_ns);
	}
	const struct {
		enum marker marker;
		int64_t cpu_ns;
	} rest[] = { { MARKER_UNSAMPLED, all_weights ? 0 : rest_ns },
		     { MARKER_SYSTEM_TIME, accumulator->unseen_ns } };
	for (size_t i = 0; i < COUNT_OF(rest); i++) {
		if (!rest[i].cpu_ns)
			continue;
		struct sums *sums = accumulator_sums_of(
			accumulator, marker_observation(batch, rest[i].marker, STATE_RUNNING));
		sums->weights.cpu_ns += rest[i].cpu_ns;
		sums->untimed_ns += rest[i].cpu_ns;
	}
}

static int64_t weight_for_stand_in(const struct accumulator *accumulator, uint32_t id, uint32_t stand_in)
{
	const struct sums *sums = accumulator_sums_at(accumulator, id);
	return stand_in == STACK_OF_CPU_SAMPLES                                   ? sums->untimed_ns
	       : accumulator_observation_at(accumulator, id).state > STATE_QUEUED ? sums->weights.wall_ns
										  : 0;
}

static void resolve_stand_in(struct accumulator *accumulator, struct batch *batch, uint32_t stand_in,
			     enum state state)
{
	struct weights all = accumulator_take_stand_in(accumulator, stand_in, state);
	if (!all.samples && !all.wall_ns)
		return;
	uint32_t count = table_count(&accumulator->counts);
	int64_t whole = 0, before = 0;
	for (uint32_t id = 0; id < count; id++)
		whole += weight_for_stand_in(accumulator, id, stand_in);
	if (!whole)
		weights_add(
			&accumulator_sums_of(accumulator, marker_observation(batch, MARKER_UNSAMPLED, state))
				 ->weights,
			&all);
	for (uint32_t id = 0; whole && id < count; id++) {
		int64_t claim = weight_for_stand_in(accumulator, id, stand_in);
		struct observation like = accumulator_observation_at(accumulator, id);
		if (!claim)
			continue;
		weights_add(
			&accumulator_sums_of(accumulator, runnable_observation(like.stack, state,
									       gil_when_runnable(like.gil)))
				 ->weights,
			&(struct weights){ part_of(all.samples, before, claim, whole),
					   part_of(all.wall_ns, before, claim, whole), 0 });
		before += claim;
	}
}

static int64_t inexact_off_cpu_ns(const struct accumulator *accumulator, uint32_t id)
{
	const struct sums *sums = accumulator_sums_at(accumulator, id);
	enum state state = accumulator_observation_at(accumulator, id).state;
	return state == STATE_RUNNING ? 0 : state == STATE_QUEUED ? sums->weights.wall_ns : sums->inexact_ns;
}

/*
 * A tick seldom finds a short burst running, least of all on the CPU that the tick has taken. The kernel
 * knows how long such a thread ran, so its other states make room for that, each in proportion.
 */
static void fit_running_to_cpu_time(struct accumulator *accumulator)
{
	int64_t cpu_ns = 0, others_ns = 0, before = 0;
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		cpu_ns += accumulator_sums_at(accumulator, id)->untimed_ns;
		others_ns += inexact_off_cpu_ns(accumulator, id);
	}
	if (!cpu_ns || !others_ns)
		return;
	struct weights *running =
		&accumulator_sums_of(accumulator,
				     runnable_observation(STACK_OF_CPU_SAMPLES, STATE_RUNNING, GIL_UNRELATED))
			 ->weights;
	int64_t missing_ns = MIN(cpu_ns - running->wall_ns, others_ns);
	running->wall_ns += missing_ns;
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		int64_t *wall_ns = &accumulator_sums_at(accumulator, id)->weights.wall_ns,
			size = inexact_off_cpu_ns(accumulator, id);
		*wall_ns -= part_of(missing_ns, before, size, others_ns);
		before += size;
	}
}

void accumulator_settle(struct accumulator *accumulator, struct batch *batch)
{
	balance_phases(accumulator);
	share_cpu_time(accumulator, batch);
	if (!batch->stops_all)
		fit_running_to_cpu_time(accumulator);
	resolve_stand_in(accumulator, batch, STACK_OF_CPU_SAMPLES, STATE_RUNNING);
	resolve_stand_in(accumulator, batch, STACK_OF_CPU_SAMPLES, STATE_QUEUED);
	resolve_stand_in(accumulator, batch, STACK_OF_WAITS, STATE_QUEUED);
}
