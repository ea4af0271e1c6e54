/* Commands that take a whole profile at one go, and under --every take it again and show the change. */
#pragma once

#include "cli/options/options.h"
#include "proc/process.h"
#include "space/core.h"
#include "space/space.h"

enum memory_result { MEMORY_DONE, MEMORY_NOT_APPLICABLE, MEMORY_FAILED };

struct memory_subject {
	const struct process *process; /* or else */
	const struct core *core;
	const struct space *space; /* NULL unless the command needs it */
	uint32_t labels;
	bool is_selected; /* rather than only a descendant; those come last */
};

struct memory_command {
	const struct options *options;
	bool needs_space;
	void (*add_columns)(struct profile *profile);
	/* Before each live profile, since the last may have failed midway. May be NULL. */
	void (*begin)(struct memory_command *command);
	enum memory_result (*add_subject)(struct memory_command *command,
					  const struct memory_subject *subject, struct profile *profile,
					  struct error *err);
	/* Completes and judges the whole profile before it is written. */
	bool (*finish)(struct memory_command *command, struct profile *profile, struct error *err);
	int events;
	bool interrupted;
	const struct process *process; /* that is being read, or NULL */
	int pagemap;                   /* of that, opened before anything was read */
	int64_t shown_ns;
};

/* Returns the exit status. */
int memory_command_run(struct memory_command *command, struct options *options);

/* For long work: shows progress, and is false once the user has asked to end. */
bool memory_command_progress(void *command, const char *stage, double done);

/* Fails if the process that is being read has exited or called exec. */
must_check bool memory_command_check_process(void *context, struct error *err);

/* For such a command's own_help. */
// clang-format off
#define MEMORY_COMMAND_HELP \
	{ "duration", "With --every, how long to go on (default: until Ctrl-C)" }, \
	{ "every", "Look again after each interval, and show the change" }, \
	{ "subprocesses", "Include descendants" }, \
	{ "format", COMMON_FORMATS " or csv" }, \
	{ "sort", NULL }, \
	{ "frames", NULL }, \
	{ "thread", NULL }, \
	{ "threads", "Tell processes apart" }, \
	{ "lines", NULL }
// clang-format on
