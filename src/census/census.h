/* Counting the objects of one Python process, by reading its memory only. */
#pragma once

#include "census/marks.h"
#include "census/pause.h"
#include "census/sizes.h"
#include "proc/process.h"
#include "profile/profile.h"
#include "runtimes/python/builds.h"

struct census_options {
	bool no_pause;
	uint64_t memory_limit; /* for a copy, and again for bookkeeping */
	/* Called now and then; false cancels the census. */
	bool (*progress)(void *context, const char *stage, double done);
	void *context;
};

struct census {
	const struct census_options *options;
	struct modules modules;
	struct code_map code;
	struct builds builds;
	struct census_memory memory;
	struct types types;
	struct marks marks;
	uint64_t budget; /* the limit, or less if the machine is short */
	struct pause_facts pause;
};

enum census_result { CENSUS_DONE, CENSUS_NO_PYTHON, CENSUS_FAILED };

/* Leaves the counts in the types. Deinitialise the census whatever the result. */
enum census_result census_take(struct census *census, const struct process *process,
			       const struct census_options *options, struct error *err);
void census_deinit(struct census *census);

/* Fails if the user cancels, or if bookkeeping of this size is more than was allowed. */
must_check bool census_may_go_on(struct census *census, const char *stage, double done, size_t bookkeeping,
				 struct error *err);

void profile_add_census_columns(struct profile *profile);

/* Adds a sample for each type. */
void census_add_to(const struct census *census, uint32_t labels, struct profile *profile);

/* Adds the pause, and notes on how the census was taken. */
void census_add_facts(const struct census *census, struct profile *profile);
