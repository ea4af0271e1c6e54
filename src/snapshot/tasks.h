/* Adding each process's tasks to a snapshot. They are read just after the threads, and with nothing stopped.
 */
#pragma once

#include "snapshot/seen.h"

/* After snapshot_fill, with the same threads. */
void snapshot_add_tasks(struct snapshot *snapshot, const seen_thread_vec *threads,
			struct stack_symbolizer *symbolizer, enum frame_mode mode);
