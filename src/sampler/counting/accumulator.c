#include "sampler/counting/accumulator.h"

#include "runtimes/python/threads.h"

#include <math.h>

#define NEAR_CHANGE_NS (50 * MILLISECOND)

void accumulator_clear(struct accumulator *accumulator)
{
	table_deinit(&accumulator->counts);
	tracks_deinit(&accumulator->tracks);
	*accumulator = EMPTY_ACCUMULATOR;
}

struct weights accumulator_take_stand_in(struct accumulator *accumulator, uint32_t stack, enum state state)
{
	struct observation observation = runnable_observation(stack, state, GIL_UNRELATED);
	uint32_t id = table_find(&accumulator->counts, &observation, sizeof observation);
	struct weights taken = { 0 };
	if (id != NO_ID) {
		taken = accumulator_sums_at(accumulator, id)->weights;
		accumulator_sums_at(accumulator, id)->weights = (struct weights){ 0 };
	}
	return taken;
}

void accumulator_add(struct accumulator *accumulator, const struct timed_sample *sample)
{
	struct observation observation = sample->observation, *wait = &accumulator->last_wait;
	if (observation.state > STATE_QUEUED) {
		accumulator->has_waited = true;
		*wait = observation;
	} else if (observation.stack == STACK_OF_WAITS && accumulator->has_waited) {
		observation = runnable_observation(wait->stack, STATE_QUEUED, gil_when_runnable(wait->gil));
	}
	struct sums *sums = accumulator_sums_of(accumulator, observation);
	int64_t wall_ns = sample->to.ns - sample->from.ns;
	weights_add(&sums->weights, &(struct weights){ sample->to.tick - sample->from.tick, wall_ns, 0 });
	sums->inexact_ns += MIN(wall_ns, NEAR_CHANGE_NS);
}

void accumulator_add_cpu_sample(struct accumulator *accumulator, const struct cpu_sample *sample)
{
	struct sums *sums = accumulator_sums_of(
		accumulator, runnable_observation(sample->stack, STATE_RUNNING, sample->gil));
	int64_t weight_ns = sample->weight_ns + sample->measured_ns;
	sums->sampled_ns += weight_ns;
	sums->measured_ns += sample->measured_ns;
	sums->untimed_ns += sample->timed ? 0 : weight_ns;
	sums->at_wait_ns += sample->at_wait ? sample->weight_ns : 0;
	accumulator->sampled_ns += weight_ns;
	accumulator->measured_ns += sample->measured_ns;
	bool counts = sample->weight_ns > 0;
	accumulator->cpu_samples += counts;
	if (sample->in_brief_phase) {
		sums->brief_ns += sample->weight_ns;
		accumulator->brief.samples += counts;
		accumulator->brief.estimated_ns += sample->weight_ns;
		accumulator->brief.measured_ns += sample->measured_ns;
	}
	/* The competition for CPUs comes and goes, so a wait for one belongs to the work of that time. */
	struct weights queued = accumulator_take_stand_in(accumulator, STACK_OF_CPU_SAMPLES, STATE_QUEUED);
	if (queued.samples || queued.wall_ns)
		weights_add(&accumulator_sums_of(accumulator, runnable_observation(sample->stack,
										   STATE_QUEUED, sample->gil))
				     ->weights,
			    &queued);
}

void accumulator_add_cpu_time(struct accumulator *accumulator, int64_t cpu_ns, double unseen_share)
{
	int64_t unseen_ns = llround((double)cpu_ns * unseen_share);
	accumulator->cpu_ns += cpu_ns - unseen_ns;
	accumulator->unseen_ns += unseen_ns;
}

void accumulator_merge(struct accumulator *to, struct accumulator *from)
{
	for (uint32_t id = 0; id < table_count(&from->counts); id++) {
		struct sums *sums = accumulator_sums_of(to, accumulator_observation_at(from, id)),
			    *more = accumulator_sums_at(from, id);
		weights_add(&sums->weights, &more->weights);
		sums->inexact_ns += more->inexact_ns;
		sums->sampled_ns += more->sampled_ns;
		sums->measured_ns += more->measured_ns;
		sums->untimed_ns += more->untimed_ns;
		sums->brief_ns += more->brief_ns;
		sums->at_wait_ns += more->at_wait_ns;
	}
	tracks_move(&to->tracks, &from->tracks);
	to->cpu_samples += from->cpu_samples;
	to->sampled_ns += from->sampled_ns;
	to->measured_ns += from->measured_ns;
	to->brief.samples += from->brief.samples;
	to->brief.estimated_ns += from->brief.estimated_ns;
	to->brief.measured_ns += from->brief.measured_ns;
	to->brief.cpu_ns += from->brief.cpu_ns;
	to->cpu_ns += from->cpu_ns;
	to->unseen_ns += from->unseen_ns;
}

int64_t accumulator_running_ns(const struct accumulator *accumulator)
{
	int64_t running_ns = 0;
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++)
		if (accumulator_observation_at(accumulator, id).state == STATE_RUNNING)
			running_ns += accumulator_sums_at(accumulator, id)->weights.wall_ns;
	return running_ns;
}
