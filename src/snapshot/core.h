/* A snapshot of the process in a core file. */
#pragma once

#include "snapshot/seen.h"
#include "space/core.h"

struct core_snapshot {
	struct core core;
	struct stack_walker walker;
	struct stack_process process;
	struct stack_thread *stacks; /* one for each of the core's threads */
	struct table raw_stacks;
	seen_thread_vec threads;
};

/*
 * `root` is the directory that the core's paths start from, or NULL for this host's. The source must stay in
 * place. Call core_snapshot_deinit in any case, before modules_deinit.
 */
must_check bool core_snapshot_open(struct core_snapshot *source, const char *path, const char *root,
				   struct modules *modules, struct error *err);
void core_snapshot_deinit(struct core_snapshot *source);

/* Walks every thread into `threads`, and fills an empty snapshot, with its command and its notes. */
void core_snapshot_fill(struct core_snapshot *source, struct snapshot *snapshot,
			struct stack_symbolizer *symbolizer, enum frame_mode mode);
