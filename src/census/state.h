/* What the stages of a census share, and the limits within which they work. */
#pragma once

#include "census/marks.h"
#include "census/pause.h"
#include "census/sizes.h"
#include "proc/process.h"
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
	struct space space;
	struct builds builds;
	struct census_memory memory;
	struct types types;
	struct marks marks;
	uint64_t budget; /* the limit, or less if the machine is short */
	struct pause_facts pause;
};

/* Fails if the user cancels, or if bookkeeping of this size is more than was allowed. */
must_check bool census_may_go_on(struct census *census, const char *stage, double done, size_t bookkeeping,
				 struct error *err);
