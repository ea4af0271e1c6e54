/* The sums of one batch, by thread and observation, and the time profile that they become. */
#pragma once

#include "sampler/counting/accumulator.h"
#include "stack/symbolization.h"

struct counts_row {
	uint32_t identity;
	struct observation observation;
};

struct counts {
	struct table identities;
	struct table rows; /* struct counts_row -> struct weights */
	track_vec tracks;
};

#define EMPTY_COUNTS ((struct counts){ .rows = TABLE_OF(struct weights) })

void counts_deinit(struct counts *counts);

/* Settles the accumulator, and empties it into the counts. */
void counts_add(struct counts *counts, struct batch *batch, const struct identity *identity,
		struct accumulator *accumulator);

/* For CPU time that has no stack. */
void counts_add_marker(struct counts *counts, struct batch *batch, const struct identity *identity,
		       enum marker marker, int64_t cpu_ns);

/* The part of the CPU time that has only this marker for a stack. */
double counts_marker_share(const struct counts *counts, struct batch *batch, enum marker marker);

/* Both leave the profile with the columns of a capture, and nothing else. */
void time_profile_init(struct profile *profile);
void time_profile_reset(struct profile *profile);

/* Names the stacks, and adds the rows, the tracks and the batch's facts to such a profile. */
void counts_symbolize(struct counts *counts, const struct batch *batch, struct stack_symbolizer *symbolizer,
		      struct profile *profile);
