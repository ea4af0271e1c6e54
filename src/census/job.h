/* What a census is asked, of what, and within which limits. */
#pragma once

#include "proc/process.h"
#include "profile/profile.h"
#include "space/core.h"
#include "space/space.h"

/* The root of what nothing holds. */
#define FRAME_UNREACHABLE "[nothing reachable]"

struct census_options {
	const char *retainers; /* a type's full name, or its end after a dot or two colons */
	bool retained, unreachable, native;
	bool no_pause, despite_timeouts, use_debuginfod;
	uint64_t memory_limit; /* for a copy, and again for bookkeeping; 0 for the default */
};

struct census_job {
	const struct census_options *options;
	const struct space *space;
	const struct process *process; /* or else */
	const struct core *core;
	struct profile *profile;
	uint32_t labels;
	/* Called now and then; false cancels the census. */
	bool (*progress)(void *context, const char *stage, double done);
	/* False if the process has exited or called exec, which makes what was read of it worthless. */
	bool (*check_process)(void *context, struct error *err);
	void (*announce)(const char *format, ...) printf_like(1);
	void *context;
	uint64_t budget; /* the limit, or less if the machine is short */
	bool machine_is_short;
};

enum census_result { CENSUS_DONE, CENSUS_NOT_APPLICABLE, CENSUS_FAILED };

enum { DEFAULT_MEMORY_LIMIT = 256 << 20 };

/* Sets the budget. A job that needs the whole graph of its heap has no limit by default but the machine's. */
must_check bool census_job_plan(struct census_job *job, bool needs_graph, struct error *err);

/* Fails if the user cancels, or if bookkeeping of this size is more than was allowed. */
must_check bool census_job_may_go_on(struct census_job *job, const char *stage, double done,
				     size_t bookkeeping, struct error *err);

static inline pid_t census_job_pid(const struct census_job *job)
{
	return job->process ? job->process->pid : job->core->process.pid;
}

/* Does a type have the name that --retainers was given? */
bool census_job_seeks(const struct census_job *job, const char *type);

void profile_add_census_columns(struct profile *profile);

/* Adds a sample whose stack is `frames`, which may be NULL and is changed, and then the type. */
void census_job_add(struct census_job *job, id_vec *frames, const char *type, int64_t count, int64_t bytes);

/* The same under one root. */
void census_job_add_under(struct census_job *job, const char *root, const char *type, int64_t count,
			  int64_t bytes);
