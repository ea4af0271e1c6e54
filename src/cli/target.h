/* What a live command looks at: the processes that the options choose, or the program that they start. */
#pragma once

#include "cli/options/options.h"

struct target {
	struct selection *selection;
	struct process_choice choice; /* the options', with processes in place of their threads */
	bool is_several;
	pid_t pid;   /* the first that was given or started, or 0 */
	pid_t child; /* if pidprof started it */
	char name[NAME_BYTES];
	char *title;            /* its command line, or how the processes are chosen */
	_Atomic bool is_silent; /* a message would tear a screen */
};

enum target_needs {
	TARGET_IS_STOPPED = 1,  /* so a debugger is in the way */
	TARGET_IS_FOLLOWED = 2, /* new matches are wanted */
	TARGET_MAY_COME_LATER = 4,
};

/* The target must not move afterwards. Deinitialise it even after a failure. */
must_check bool target_open(struct target *target, const struct target_options *options, int needs,
			    struct error *err);

/* May be called twice. */
void target_deinit(struct target *target);

/* Adds a note if matching processes are being left out. Each has been logged already. */
void target_note_refusals(const struct target *target, struct profile *profile);

/* For use without -s. The PID that users have of a server is often that of its workers' parent. */
void target_note_children(const struct target *target, struct profile *profile);

/* For the commands that stop threads. */
void warn_of_old_kernel(void);
