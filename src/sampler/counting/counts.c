#include "sampler/counting/counts.h"

#include "profile/columns.h"
#include "runtimes/python/threads.h"
#include "sampler/counting/settle.h"

void counts_deinit(struct counts *counts)
{
	table_deinit(&counts->identities);
	table_deinit(&counts->rows);
	tracks_deinit(&counts->tracks);
}

static void add_row(struct counts *counts, const struct identity *identity, struct observation observation,
		    const struct weights *weights)
{
	struct counts_row row = { table_intern(&counts->identities, identity, sizeof *identity),
				  observation };
	weights_add(table_put(&counts->rows, &row, sizeof row, NULL), weights);
}

void counts_add(struct counts *counts, struct batch *batch, const struct identity *identity,
		struct accumulator *accumulator)
{
	accumulator_settle(accumulator, batch);
	for (uint32_t id = 0; id < table_count(&accumulator->counts); id++) {
		const struct weights *weights =
			&((const struct sums *)table_value(&accumulator->counts, id))->weights;
		if (weights->samples || weights->wall_ns || weights->cpu_ns)
			add_row(counts, identity,
				*(const struct observation *)table_key(&accumulator->counts, id), weights);
	}
	vec_each (track, &accumulator->tracks)
		track->identity = table_intern(&counts->identities, identity, sizeof *identity);
	tracks_move(&counts->tracks, &accumulator->tracks);
	batch->facts.cpu_samples += accumulator->cpu_samples;
	accumulator_clear(accumulator);
}

void counts_add_marker(struct counts *counts, struct batch *batch, const struct identity *identity,
		       enum marker marker, int64_t cpu_ns)
{
	struct observation observation = { batch_marker_stack(batch, marker), NO_SYSCALL, STATE_RUNNING,
					   GIL_UNRELATED };
	if (cpu_ns > 0)
		add_row(counts, identity, observation, &(struct weights){ .cpu_ns = cpu_ns });
}

double counts_marker_share(const struct counts *counts, struct batch *batch, enum marker marker)
{
	uint32_t stack = batch_marker_stack(batch, marker);
	int64_t marked_ns = 0, all_ns = 0;
	for (uint32_t id = 0; id < table_count(&counts->rows); id++) {
		int64_t cpu_ns = ((const struct weights *)table_value(&counts->rows, id))->cpu_ns;
		all_ns += cpu_ns;
		marked_ns +=
			((const struct counts_row *)table_key(&counts->rows, id))->observation.stack == stack
				? cpu_ns
				: 0;
	}
	return all_ns > CPU_NOISE_NS ? (double)marked_ns / (double)all_ns : 0;
}

void time_profile_reset(struct profile *profile)
{
	profile_deinit(profile);
	time_profile_init(profile);
}

void time_profile_init(struct profile *profile)
{
	profile_init(profile);
	profile_add_column(profile, COLUMN_SAMPLES, "count");
	profile->default_column = profile_add_column(profile, COLUMN_CPU, "nanoseconds");
	profile_add_column(profile, COLUMN_WALL, "nanoseconds");
	profile_add_column(profile, COLUMN_GIL, "nanoseconds");
}

static uint32_t labels_of(struct profile *profile, const struct identity *identity,
			  struct observation observation, uint32_t waits_for)
{
	struct label labels[IDENTITY_LABEL_LIMIT + 4];
	size_t count = identity_labels(identity, profile, labels);
	labels[count++] = profile_text_label(profile, LABEL_STATE, observation_state_text(observation));
	if (observation.gil != GIL_UNRELATED)
		labels[count++] = profile_text_label(profile, LABEL_GIL, observation_gil_text(observation));
	if (observation.syscall != NO_SYSCALL)
		labels[count++] = profile_text_label(profile, LABEL_WAIT,
						     observation_syscall_text(observation, host_arch).text);
	if (waits_for != NO_TEXT && observation.state > STATE_QUEUED)
		labels[count++] =
			profile_text_label(profile, LABEL_WAITS_FOR, profile_text(profile, waits_for));
	return profile_add_labels(profile, labels, count);
}

struct named_rows {
	struct track_target target;
	const struct counts *counts;
	uint32_t *samples; /* by row */
};

/* The sums share out a stand-in's time in their own way, so a stack may have a row only for one runnable
 * state. */
static uint32_t find_sample(const struct track_target *target, uint32_t identity,
			    struct observation observation)
{
	const struct named_rows *named = (const struct named_rows *)target;
	struct counts_row row = { identity, observation };
	uint32_t id = table_find(&named->counts->rows, &row, sizeof row);
	row.observation.state = STATE_RUNNING;
	if (id == NO_ID && observation.state == STATE_QUEUED)
		id = table_find(&named->counts->rows, &row, sizeof row);
	return id == NO_ID ? NO_ID : named->samples[id];
}

void counts_symbolize(struct counts *counts, const struct batch *batch, struct stack_symbolizer *symbolizer,
		      struct profile *profile)
{
	scoped(symbolization_deinit) struct symbolization symbolization;
	symbolization_init(&symbolization, symbolizer, profile);
	symbolization.mappings_may_overlap = true;
	scoped_free uint32_t *samples = allocate(table_count(&counts->rows), sizeof *samples);
	for (uint32_t id = 0; id < table_count(&counts->rows); id++) {
		const struct counts_row *row = table_key(&counts->rows, id);
		const struct weights *weights = table_value(&counts->rows, id);
		struct sample sample = { .stack = symbolize_stack(&symbolization, &batch->stacks,
								  row->observation.stack) };
		sample.labels = labels_of(
			profile, table_key(&counts->identities, row->identity), row->observation,
			symbolize_wait_object(&symbolization, &batch->stacks, row->observation.stack));
		samples[id] = profile_add_sample(
			profile, sample,
			(int64_t[]){ weights->samples, weights->cpu_ns, weights->wall_ns,
				     row->observation.gil == GIL_HELD ? weights->wall_ns : 0 });
	}
	if (!batch->facts.start_ns)
		return;
	struct named_rows named = { { profile, batch->clock_offset_ns, find_sample }, counts, samples };
	vec_each (track, &counts->tracks)
		track_add_to_axis(track, &named.target);
	capture_facts_add(&profile->facts, &batch->facts);
	profile->engine = profile_add_text(profile, batch->engine);
}
