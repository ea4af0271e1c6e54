/* What the stages of a census of Python's objects share. */
#pragma once

#include "census/job.h"
#include "census/python/marks.h"
#include "census/python/pause.h"
#include "census/python/sizes.h"
#include "runtimes/python/builds.h"

struct census {
	struct census_job *job;
	struct builds builds;
	struct census_memory memory;
	struct types types;
	struct marks marks;
	struct pause_facts pause;
};

/* As census_job_may_go_on, and fails too if the heap seems corrupt. */
must_check bool census_may_go_on(struct census *census, const char *stage, double done, size_t bookkeeping,
				 struct error *err);
