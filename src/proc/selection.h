/*
 * The processes that the user has chosen: by PID, or by name and control group, which others may come to
 * match.
 *
 * A thread of its own looks for those. Reading a command line can block on the process's memory, and must not
 * hold up a tick; and naming frames can take the main thread longer than a new process should wait.
 */
#pragma once

#include "base/pattern.h"
#include "proc/process.h"

typedef VEC(const char *) path_vec;

/* The PIDs are chosen, and so is whatever matches both the name and one of the groups, as far as those are
 * given. */
struct process_choice {
	pid_vec pids;
	struct pattern name;
	path_vec cgroups;
};

static inline bool choice_follows(const struct process_choice *choice)
{
	return choice->name.text || choice->cgroups.count;
}

static inline bool choice_is_several(const struct process_choice *choice)
{
	return choice_follows(choice) || choice->pids.count > 1;
}

struct selection;

/*
 * Looks once. A match that may not be read, or that a debugger holds if `needs_stops`, is left out and given
 * to `log` once, perhaps by another thread. The choice's PIDs must be those of processes, and it must outlive
 * the selection.
 */
struct selection *selection_create(const struct process_choice *choice, bool needs_stops,
				   void (*log)(void *context, const char *why), void *context);
void selection_destroy(struct selection *selection);

/* Fails, saying why, if nothing is selected or a group does not exist. Call it before the next. */
must_check bool selection_check(struct selection *selection, struct error *err);

/* Keeps looking from now on, if the choice follows. */
must_check bool selection_follow(struct selection *selection, struct error *err);
bool selection_follows(const struct selection *selection);

/* The rest is for any thread. This grows whenever a process joins. */
uint64_t selection_additions(const struct selection *selection);

/* Adds those that still live, the given PIDs first. A PID that has passed to another process is left out. */
void selection_list(struct selection *selection, pid_vec *pids);

/* Adds those and, if asked, their descendants, each once. */
void selection_list_families(struct selection *selection, bool subprocesses, pid_vec *pids);

/* As selection_list, but only if the additions are no longer those that the caller has `seen`. */
void selection_list_if_grown(struct selection *selection, uint64_t *seen, pid_vec *pids);

/* A note on the matches that are being left out, or "". */
void selection_describe_refusals(struct selection *selection, struct error *note);
