/* Where a command's results are to go, and the checks before its work. delivery.h writes them. */
#pragma once

#include "cli/options/options.h"
#include "cli/output/fallback.h"
#include "cli/output/file_sets.h"
#include "cli/output/push_output.h"
#include "cli/target.h"
#include "profile/policy.h"

struct outputs {
	const struct output_options *options;
	output_vec named;
	char *stem; /* of the default files' names; NULL if there are none */
	bool timestamped, quiet;
	bool whole_to_pipe; /* with no output named, only a terminal gets just the top of the statistics */
	size_t keep;        /* 0 for all */
	file_sets written, incomplete; /* apart, since a set that failed is no reason to delete a good one */
	fallback_files fallbacks;
	bool from_files; /* the profile is saved already, so a failed output loses nothing */
	bool has_trend;  /* the command prints statistics of its own, unless standard output has a format */
	bool will_have_time_axis;
	bool stamp_at_end; /* of the profile, rather than its start */
	struct profile base;
	struct policy policy;
	struct push_output push;
	bool skips_empty; /* while there may be no process, a series writes no empty profiles */
};

/* Exits on bad usage. */
void outputs_init(struct outputs *outputs, const struct output_options *options);
void outputs_deinit(struct outputs *outputs);
#define scoped_outputs scoped(outputs_deinit) struct outputs

/* `shape` has the columns that the profile will have. Exits on bad usage. */
must_check bool outputs_check(struct outputs *outputs, const struct profile *shape, bool has_default_files,
			      struct error *err);

/* With no output named, results go to files named after the target, and their top is printed. The PID may be
 * 0. */
void outputs_default_to_files(struct outputs *outputs, const char *name, pid_t pid);

/* The same for a live target, which also names the service that is pushed. With --push, files must be asked
 * for. */
void outputs_follow_target(struct outputs *outputs, const struct target *target, bool has_default_files);

/* Waits briefly for what is still to be pushed. False if that was the only output, and nothing arrived. */
must_check bool outputs_finish(struct outputs *outputs);

/* Whether any of them shows or saves when samples were taken. */
bool outputs_use_time_axis(const struct outputs *outputs);

/* Under --every, each write makes a set of files of its own. */
void outputs_follow_timing(struct outputs *outputs, const struct timing_options *timing);

/* Standard output is the only one, and is unread: a series has no reason to go on. */
bool outputs_are_unread(const struct outputs *outputs);

/* The output that would replace this file, or NULL. */
const struct output *outputs_find_file(const struct outputs *outputs, const char *path);

/* Gives a profile the policy's components, if there is one. outputs_write does this to a copy. */
must_check bool outputs_classify(const struct outputs *outputs, struct profile *profile, struct error *err);

bool outputs_use_stream(const struct outputs *outputs);

/* --push was given, and no file was asked for. */
bool outputs_only_push(const struct outputs *outputs);
