/* The roots of a native heap: variables, then stacks and registers, then all other memory. */
#pragma once

#include "allocators/walk.h"
#include "census/native/pointers.h"
#include "census/native/threads.h"
#include "symbols/symbolizer.h"

/* For a part of a heap that could not be walked. */
#define FRAME_UNREAD "[unread]"

enum root_rank { RANK_VARIABLE, RANK_THREAD, RANK_OTHER, RANK_DOUBTFUL };

struct root_sources {
	const span_vec *claimed; /* by the allocators */
	const span_vec *unread;  /* of that; it may hold blocks in use */
	allocator_record_vec *records;
	thread_roots_vec *threads;
	struct symbolizer *symbolizer; /* NULL if variables need no names */
};

/* If the finder is thorough, the threads must be as they were at the instant of its copy. */
must_check bool add_native_roots(const struct pointer_finder *finder, struct root_sources sources,
				 struct census_job *job, struct error *err);
