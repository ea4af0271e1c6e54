/* What each blocked thread of a snapshot waits for, who holds that, and which waits form cycles. */
#pragma once

#include "snapshot/seen.h"

/*
 * After snapshot_fill, with the same threads. Nothing is stopped for it; see stillness.h.
 */
void snapshot_find_waits(struct snapshot *snapshot, seen_thread_vec *threads,
			 struct stack_symbolizer *symbolizer, bool live);
