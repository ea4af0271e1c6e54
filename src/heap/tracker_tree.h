/* Following the selected processes and, if asked, their descendants, present and future. Each has its own
 * tracker, hooks and modules.
 */
#pragma once

#include "heap/tracker.h"
#include "proc/selection.h"

struct tree_options {
	uint64_t interval;
	bool subprocesses, fixed_interval, despite_seccomp, use_debuginfod;
};

struct tracker_tree;

struct tracker_tree *tracker_tree_create(struct selection *selection, struct tree_options options);
void tracker_tree_destroy(struct tracker_tree *tree);

/* Hooks the processes that there are. Fails if there are some, and not one can be. */
must_check bool tracker_tree_start(struct tracker_tree *tree, struct error *err);

/* Hooks new processes, and lets go of ended ones. Returns when to call it again, or NEVER if none is left or
 * to come. */
int64_t tracker_tree_update(struct tracker_tree *tree);

/* These are the tracker's functions, for every process. */
void tracker_tree_pause(struct tracker_tree *tree);
void tracker_tree_resume(struct tracker_tree *tree);
int64_t tracker_tree_samples(const struct tracker_tree *tree);
struct estimate tracker_tree_collect(struct tracker_tree *tree, struct profile *profile);
void tracker_tree_add_warnings(struct tracker_tree *tree, struct profile *profile);
void tracker_tree_finish(struct tracker_tree *tree, struct profile *profile);
struct capture_facts tracker_tree_facts(struct tracker_tree *tree);
