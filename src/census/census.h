/* Counting the objects of one Python process, by reading its memory only. */
#pragma once

#include "census/state.h"
#include "profile/profile.h"

enum census_result { CENSUS_DONE, CENSUS_NO_PYTHON, CENSUS_FAILED };

/* Leaves the counts in the types. Deinitialise the census whatever the result. */
enum census_result census_take(struct census *census, const struct process *process,
			       const struct census_options *options, struct error *err);
void census_deinit(struct census *census);

void profile_add_census_columns(struct profile *profile);

/* Adds a sample for each type. */
void census_add_to(const struct census *census, uint32_t labels, struct profile *profile);

/* Adds the pause, and notes on how the census was taken. */
void census_add_facts(const struct census *census, struct profile *profile);
