/* What `dump` shows: every thread and task of some processes at one instant. */
#pragma once

#include "profile/mixed.h"
#include "stack/task_list.h"

/* Every text is "" where it is not known. Equal texts in one snapshot have the same address. */
struct snapshot_value {
	const char *name, *text;
};

struct snapshot_frame {
	const char *function, *module, *file;
	uint64_t address; /* in the process, if the code has no symbol; otherwise 0 */
	uint32_t line;    /* or 0 */
	uint32_t inlined;
	uint32_t first_local, local_count; /* among its stack's */
};

struct snapshot_stack {
	VEC(struct snapshot_frame) frames; /* innermost first */
	VEC(struct snapshot_value) locals;
};

#define NO_TIMEOUT (-1)

/* What a blocked thread waits for. */
struct snapshot_wait {
	const char *kind;   /* "mutex", "pipe" and so on; NULL if nothing is known */
	const char *name;   /* a variable, a path, or a socket's two ends */
	const char *detail; /* whatever else is known, as a phrase */
	uint64_t address;   /* of a lock; or 0 */
	int descriptor;     /* or -1 */
	pid_t holder;       /* who must act to end the wait; 0 unless that is certain */
	bool holder_is_process;
	const char *holder_name;
	bool ends_only_by_holder; /* nothing else ends it, signals apart; so it can be part of a deadlock */
	bool until_deadline;      /* the timeout is the time that is left, rather than the whole */
	int64_t timeout_ns;
};

struct snapshot_thread {
	pid_t tid;
	const char *name, *state, *syscall, *gil;
	const char *fatal_signal; /* in a core file, of the thread that took it: "SIGSEGV" */
	struct snapshot_stack stack;
	struct snapshot_wait wait;
	bool hidden;     /* by a filter */
	size_t deadlock; /* from 1: the one that it is part of, or waits behind; or 0 */
	bool in_cycle;
};

struct snapshot_task {
	const struct task_words *words;
	const char *id, *name, *state;
	pid_t tid; /* of the thread that is running it, or 0 */
	struct snapshot_stack stack;
	const char *awaited_type; /* of the future that it waits for */
	id_vec awaits, awaiters;  /* tasks, by their places in the process's list */
	bool hidden;              /* by a filter */
};

struct snapshot_process {
	pid_t pid;
	const char *name, *title;            /* the second is its command line, as it has set it */
	bool is_whole;                       /* it is known to have no other threads */
	VEC(struct snapshot_thread) threads; /* the main one first, and then by id */
	VEC(struct snapshot_task) tasks;
};

/* Each thread waits for the next, and the last for the first. */
struct snapshot_deadlock {
	VEC(const struct snapshot_thread *) cycle;
	size_t behind; /* threads that wait for those, directly or not */
};

struct snapshot {
	const char *command;
	VEC(struct snapshot_process) processes; /* by id */
	VEC(struct snapshot_deadlock) deadlocks;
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
void snapshot_set_frames(struct snapshot *snapshot, struct snapshot_stack *to, struct id_list stack);
