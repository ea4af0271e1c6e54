#include "sampler/tally.h"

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

int64_t tally_running_samples(const struct tally *tally)
{
	int64_t samples = 0;
	for (uint32_t id = 0; id < table_count(&tally->counts); id++)
		if (((const struct observation *)table_key(&tally->counts, id))->state == STATE_RUNNING)
			samples += ((const struct weights *)table_value(&tally->counts, id))->samples;
	return samples;
}
