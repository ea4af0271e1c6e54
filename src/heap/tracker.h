/* Following a process's allocations: a thread that installs the hooks, answers them, and removes them. */
#pragma once

#include "heap/allocation_table.h"
#include "heap/estimate.h"

struct tracker;

/* Takes over `process`. Only reads. */
struct tracker *tracker_create(struct process process, struct modules *modules, uint64_t interval,
			       bool fixed_interval);
void tracker_destroy(struct tracker *tracker);

/* Only reads. The error says why the process must not be hooked. */
must_check bool tracker_examine(struct tracker *tracker, bool despite_seccomp, struct error *err);

/* Two steps, so that several processes can wait for their safe moments side by side. */
void tracker_start(struct tracker *tracker);
must_check bool tracker_await_hooks(struct tracker *tracker, struct error *err);

/* Points the target's calls back at its allocator. Collect first: from here on no free is seen. */
void tracker_finish(struct tracker *tracker, struct profile *profile);

/* Becomes readable when the target exits, calls exec or sets up a seccomp filter. */
int tracker_done_fd(const struct tracker *tracker);

/* Between these two the target is not touched, and does not wait for pidprof. */
void tracker_pause(struct tracker *tracker);
void tracker_resume(struct tracker *tracker);

int64_t tracker_samples(const struct tracker *tracker);

/* What is live now, and all that has been allocated. */
struct estimate tracker_collect(struct tracker *tracker, struct stack_symbolizer *symbolizer,
				struct profile *profile);

/* Only what has been allocated. Finish first. */
struct estimate tracker_collect_totals(struct tracker *tracker, struct stack_symbolizer *symbolizer,
				       struct profile *profile);

/* The pauses and the duration so far. */
struct capture_facts tracker_facts(struct tracker *tracker);

/* The notes that say what is missing from that. */
void tracker_add_warnings(struct tracker *tracker, struct profile *profile);

/* By another pidprof that attached at the same moment. There are then no results. */
bool tracker_was_displaced(const struct tracker *tracker);

/* Closes the libraries that the target has unloaded, keeping the names of their frames. */
void tracker_release_modules(struct tracker *tracker, struct stack_symbolizer *symbolizer);
