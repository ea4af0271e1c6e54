/* Commands that take a whole profile at one go, and under --every take it again and show the change. */
#pragma once

#include "cli/options/options.h"
#include "proc/process.h"

enum survey_result { SURVEY_DONE, SURVEY_NOT_APPLICABLE, SURVEY_FAILED };

struct survey {
	const struct options *options;
	void (*add_columns)(struct profile *profile);
	enum survey_result (*add_process)(struct survey *survey, const struct process *process,
					  uint32_t labels, struct profile *profile, struct error *err);
	/* May be NULL. Judges the whole profile before it is written. */
	bool (*check)(struct survey *survey, const struct profile *profile, struct error *err);
	int events;
	bool interrupted;
	int64_t shown_ns;
};

/* Returns the exit status. */
int survey_run(struct survey *survey, struct options *options);

/* For long work: shows progress, and is false once the user has asked to end. */
bool survey_progress(void *survey, const char *stage, double done);

/* For such a command's own_help. */
// clang-format off
#define SURVEY_HELP \
	{ "duration", "With --every, how long to go on (default: until Ctrl-C)" }, \
	{ "every", "Look again after each interval, and show the change" }, \
	{ "subprocesses", "Include its descendants" }, \
	{ "debuginfod", NULL }, \
	{ "sort", NULL }, \
	{ "frames", NULL }, \
	{ "thread", NULL }, \
	{ "threads", "Tell processes apart" }, \
	{ "lines", NULL }
// clang-format on
