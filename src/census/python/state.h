/* What the stages of a census of Python's objects share. */
#pragma once

#include "census/account.h"
#include "census/python/greenlet_frames.h"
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
	struct greenlet_frames greenlets;
	struct python_findings findings;
	uint64_t partial_count;    /* objects with a buffer of unknown size */
	uint64_t impossible_count; /* objects that claim to be larger than the process */
	uint64_t unread_bytes;     /* of mimalloc's segments */
};

/* As extent_of, and fails too for a size that only corruption can explain. */
must_check bool census_measure(struct census *census, const struct python_type *type, uint64_t object,
			       uint64_t room, struct extent *extent);

/* As census_job_may_go_on, and fails too if the heap seems corrupt. */
must_check bool census_may_go_on(struct census *census, const char *stage, double done, size_t bookkeeping,
				 struct error *err);
