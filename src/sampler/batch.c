#include "sampler/batch.h"

#include "runtimes/python/threads.h"

#include <math.h>
#include <stdio.h>

enum { CROWD = 1000 };

void batch_deinit(struct batch *batch)
{
	table_deinit(&batch->stacks);
	table_deinit(&batch->identities);
	table_deinit(&batch->rows);
	vec_deinit(&batch->retired);
	code_store_deinit(&batch->retired_code);
}

uint32_t batch_marker_stack(struct batch *batch, enum marker marker)
{
	code_address frame = raw_marker(marker);
	return table_intern(&batch->stacks, &frame, sizeof frame);
}

struct identity identity_of(pid_t pid, const char *process, pid_t tid, const char *thread)
{
	struct identity identity = { .pid = pid, .tid = tid };
	snprintf(identity.process, sizeof identity.process, "%s", process);
	snprintf(identity.thread, sizeof identity.thread, "%s", thread);
	return identity;
}

static void add_row(struct batch *batch, const struct identity *identity, struct observation observation,
		    const struct weights *weights)
{
	struct batch_row row = { table_intern(&batch->identities, identity, sizeof *identity), observation };
	weights_add(table_put(&batch->rows, &row, sizeof row, NULL), weights);
}

void batch_add(struct batch *batch, const struct identity *identity, struct accumulator *accumulator,
	       int64_t cpu_ns)
{
	int64_t running = accumulator_running_samples(accumulator);
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		const struct observation *observation = table_key(&accumulator->counts, id);
		struct weights *weights = table_value(&accumulator->counts, id);
		if (observation->state == STATE_RUNNING && weights->samples) {
			weights->cpu_ns =
				llround((double)cpu_ns * (double)weights->samples / (double)running);
			cpu_ns -= weights->cpu_ns;
			running -= weights->samples;
		}
		add_row(batch, identity, *observation, weights);
	}
	if (cpu_ns > 0) {
		struct observation unseen = { batch_marker_stack(batch, MARKER_UNSAMPLED), NO_SYSCALL,
					      STATE_RUNNING, GIL_UNRELATED };
		add_row(batch, identity, unseen, &(struct weights){ .cpu_ns = cpu_ns });
	}
	table_deinit(&accumulator->counts);
}

void batch_inherit_identities(struct batch *batch, const struct batch *earlier)
{
	for (uint32_t id = 0; id < MIN(table_count(&earlier->identities), CROWD); id++)
		table_intern(&batch->identities, table_key(&earlier->identities, id),
			     sizeof(struct identity));
}

bool batch_is_crowded(const struct batch *batch)
{
	return table_count(&batch->identities) >= CROWD;
}
