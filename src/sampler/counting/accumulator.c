#include "sampler/counting/accumulator.h"

void accumulator_add(struct accumulator *accumulator, const struct timed_sample *sample)
{
	weights_add(
		table_put(&accumulator->counts, &sample->observation, sizeof sample->observation, NULL),
		&(struct weights){ sample->to.tick - sample->from.tick, sample->to.ns - sample->from.ns, 0 });
}

void accumulator_merge(struct accumulator *to, const struct accumulator *from)
{
	for (uint32_t id = 0; id < table_count(&from->counts); id++)
		weights_add(table_put(&to->counts, table_key(&from->counts, id), sizeof(struct observation),
				      NULL),
			    table_value(&from->counts, id));
}

static struct weights total_in(const struct accumulator *accumulator, enum state state)
{
	struct weights total = { 0 };
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++)
		if (((const struct observation *)table_key(&accumulator->counts, id))->state == state)
			weights_add(&total, table_value(&accumulator->counts, id));
	return total;
}

void accumulator_correct_queued(struct accumulator *accumulator, int64_t cpu_ns, int64_t queued_ns)
{
	/* Under a tenth may be waits that sampling itself causes, and a few samples err by chance. */
	enum { TOLERATED_PART = 10, LEAST_SAMPLES = 25 };
	struct weights all_running = total_in(accumulator, STATE_RUNNING);
	int64_t running_ns = all_running.wall_ns,
		excess_ns = MIN(queued_ns - total_in(accumulator, STATE_QUEUED).wall_ns, running_ns - cpu_ns);
	if (excess_ns <= running_ns / TOLERATED_PART || all_running.samples < LEAST_SAMPLES)
		return;
	for (uint32_t id = 0, count = table_count(&accumulator->counts); id < count; id++) {
		struct observation observation =
			*(const struct observation *)table_key(&accumulator->counts, id);
		if (observation.state != STATE_RUNNING)
			continue;
		struct weights *running = table_value(&accumulator->counts, id);
		struct weights moved = { .wall_ns = (int64_t)((double)running->wall_ns * (double)excess_ns /
							      (double)running_ns) };
		running->wall_ns -= moved.wall_ns;
		observation.state = STATE_QUEUED;
		weights_add(table_put(&accumulator->counts, &observation, sizeof observation, NULL), &moved);
	}
}

int64_t accumulator_running_samples(const struct accumulator *accumulator)
{
	return total_in(accumulator, STATE_RUNNING).samples;
}

int64_t accumulator_runnable_samples(const struct accumulator *accumulator)
{
	return accumulator_running_samples(accumulator) + total_in(accumulator, STATE_QUEUED).samples;
}
