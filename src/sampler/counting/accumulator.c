#include "sampler/counting/accumulator.h"

void tally_advance(struct tally *tally, struct moment at)
{
	struct weights more = { MAX(at.tick - tally->since.tick, 0), MAX(at.ns - tally->since.ns, 0), 0 };
	if (tally->open && (more.samples || more.wall_ns))
		weights_add(table_put(&tally->counts, &tally->current, sizeof tally->current, NULL), &more);
	tally->since.tick += more.samples;
	tally->since.ns += more.wall_ns;
}

void tally_observe(struct tally *tally, struct observation observation, struct moment at)
{
	tally_advance(tally, at);
	tally->open = true;
	tally->current = observation;
}

void tally_close(struct tally *tally, struct moment at)
{
	tally_advance(tally, at);
	tally->open = false;
}

void tally_merge(struct tally *to, const struct tally *from)
{
	for (uint32_t id = 0; id < table_count(&from->counts); id++)
		weights_add(table_put(&to->counts, table_key(&from->counts, id), sizeof(struct observation),
				      NULL),
			    table_value(&from->counts, id));
}

static struct weights total_in(const struct tally *tally, enum state state)
{
	struct weights total = { 0 };
	for (uint32_t id = 0; id < table_count(&tally->counts); id++)
		if (((const struct observation *)table_key(&tally->counts, id))->state == state)
			weights_add(&total, table_value(&tally->counts, id));
	return total;
}

void tally_correct_queued(struct tally *tally, int64_t cpu_ns, int64_t queued_ns)
{
	/* Under a tenth may be waits that sampling itself causes, and a few samples err by chance. */
	enum { TOLERATED_PART = 10, LEAST_SAMPLES = 25 };
	struct weights all_running = total_in(tally, STATE_RUNNING);
	int64_t running_ns = all_running.wall_ns,
		excess_ns = MIN(queued_ns - total_in(tally, STATE_QUEUED).wall_ns, running_ns - cpu_ns);
	if (excess_ns <= running_ns / TOLERATED_PART || all_running.samples < LEAST_SAMPLES)
		return;
	for (uint32_t id = 0, count = table_count(&tally->counts); id < count; id++) {
		struct observation observation = *(const struct observation *)table_key(&tally->counts, id);
		if (observation.state != STATE_RUNNING)
			continue;
		struct weights *running = table_value(&tally->counts, id);
		struct weights moved = { .wall_ns = (int64_t)((double)running->wall_ns * (double)excess_ns /
							      (double)running_ns) };
		running->wall_ns -= moved.wall_ns;
		observation.state = STATE_QUEUED;
		weights_add(table_put(&tally->counts, &observation, sizeof observation, NULL), &moved);
	}
}

int64_t tally_running_samples(const struct tally *tally)
{
	return total_in(tally, STATE_RUNNING).samples;
}

int64_t tally_runnable_samples(const struct tally *tally)
{
	return tally_running_samples(tally) + total_in(tally, STATE_QUEUED).samples;
}
