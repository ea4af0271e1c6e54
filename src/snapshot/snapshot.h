/* What `dump` shows: every thread of some processes at one instant. */
#pragma once

#include "profile/mixed.h"

/* Every text is "" where it is not known. Equal texts in one snapshot have the same address. */
struct snapshot_value {
	const char *name, *text;
};

struct snapshot_frame {
	const char *function, *module, *file;
	uint32_t line; /* or 0 */
	uint32_t inlined;
	uint32_t first_local, local_count; /* among its thread's */
};

struct snapshot_thread {
	pid_t tid;
	const char *name, *state, *syscall, *gil;
	const char *fatal_signal;          /* in a core file, of the thread that took it: "SIGSEGV" */
	VEC(struct snapshot_frame) frames; /* innermost first */
	VEC(struct snapshot_value) locals;
};

struct snapshot_process {
	pid_t pid;
	const char *name, *title;            /* the second is its command line, as it has set it */
	VEC(struct snapshot_thread) threads; /* the main one first, and then by id */
};

struct snapshot {
	const char *command;
	VEC(struct snapshot_process) processes; /* by id */
	struct profile names; /* has no samples: it holds the texts, the named stacks and the notes */
};

void snapshot_init(struct snapshot *snapshot);
void snapshot_deinit(struct snapshot *snapshot);

/* A copy that lasts as long as the snapshot. */
const char *snapshot_text(struct snapshot *snapshot, const char *text);

/* Add threads in the order in which they are to stand. The result is good until the next call. */
struct snapshot_thread *snapshot_add_thread(struct snapshot *snapshot, pid_t pid, const char *process_name,
					    pid_t tid, const char *name);

/* `stack` has the ids of frames in `names`, outermost first. */
void snapshot_set_frames(struct snapshot *snapshot, struct snapshot_thread *thread, struct id_list stack);
