#include "profile/restack.h"

static struct table same_keys(const struct table *from)
{
	struct table copy = { 0 };
	for (uint32_t id = 0; id < table_count(from); id++)
		table_intern(&copy, table_key(from, id), table_key_size(from, id));
	return copy;
}

static void init_without_samples(struct profile *to, const struct profile *from)
{
	*to = (struct profile){
		.texts = same_keys(&from->texts),
		.mappings = same_keys(&from->mappings),
		.functions = same_keys(&from->functions),
		.frames = same_keys(&from->frames),
		.label_sets = same_keys(&from->label_sets),
		.samples.value_size = from->samples.value_size,
		.column_count = from->column_count,
		.default_column = from->default_column,
		.command = from->command,
		.engine = from->engine,
		.program = from->program,
		.facts = from->facts,
		.axis = { .resolution_us = from->axis.resolution_us, .limit = from->axis.limit },
	};
	memcpy(to->columns, from->columns, sizeof to->columns);
	vec_each (note, &from->notes)
		vec_push(&to->notes, *note);
}

void profile_init_restacked(struct profile *to, const struct profile *from, const bool *kept,
			    stack_rewriter *rewrite, const void *context)
{
	init_without_samples(to, from);
	scoped_free uint32_t *samples = allocate(profile_sample_count(from), sizeof *samples);
	scoped_vec id_vec frames = { 0 };
	for (uint32_t id = 0; id < profile_sample_count(from); id++) {
		if (kept && !kept[id])
			continue;
		struct sample sample = *profile_sample(from, id);
		frames.count = 0;
		rewrite(context, to, profile_stack(from, sample.stack), &frames);
		sample.stack = profile_add_stack(to, frames.items, frames.count);
		samples[id] = profile_add_sample(to, sample, profile_values(from, id));
	}
	vec_each (span, &from->axis.spans) {
		if (kept && !kept[span->sample])
			continue;
		vec_push(&to->axis.spans, *span);
		vec_last(&to->axis.spans).sample = samples[span->sample];
	}
}
