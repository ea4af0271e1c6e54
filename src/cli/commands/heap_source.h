/* Where a heap profile comes from: hooks in one process or in a tree of them, or failing those, growth beside
 * samples. */
#pragma once

#include "cli/capture.h"
#include "cli/output/outputs.h"
#include "heap/growth.h"
#include "heap/tracker_tree.h"

struct heap_source {
	struct capture *capture;
	struct process process;
	struct tracker *tracker;
	struct tracker_tree *tree;
	int64_t update_due_ns; /* of the tree */
	struct growth growth;
};

/* Chooses the source, and changes nothing in the target yet. Only `capture` and `process.tasks = -1` are set
 * before. */
must_check bool heap_source_open(struct heap_source *source, const struct options *options,
				 struct error *err);
must_check bool heap_source_start(struct heap_source *source, struct outputs *outputs, struct error *err);

/* May be called twice. */
void heap_source_deinit(struct heap_source *source);

/* May return before the deadline. */
enum wake heap_source_wait(struct heap_source *source, int64_t deadline_ns);

/* Writes what is live now. The last also ends the capture. */
bool heap_source_write(struct heap_source *source, struct outputs *outputs, bool last);
