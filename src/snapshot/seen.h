/* What was read of each thread, from a live process or a core file, before it is named and explained. */
#pragma once

#include "sampler/sink.h"
#include "snapshot/snapshot.h"
#include "stack/symbolization.h"

struct seen_thread {
	struct identity identity;
	struct observation observation;
	pid_t inner_id;   /* in its own PID namespace, where the target's memory has its ids from; 0 to ask
			     /proc */
	int fatal_signal; /* that ended the process, if this thread took it; or 0 */

	/* From seen_thread_note_capture. */
	struct stack_thread *stack; /* NULL if it has no stack, or has ended since */
	struct registers registers;
	bool waits;
	struct system_call call;
	struct python_stack python;
	python_locals locals;
};

typedef VEC(struct seen_thread) seen_thread_vec;

/* Call it once the capture has been unwound. */
void seen_thread_note_capture(struct seen_thread *thread, const struct stack_capture *capture);

void seen_thread_deinit(struct seen_thread *thread);
void seen_threads_deinit(seen_thread_vec *threads);

/*
 * Sorts the threads, names their stacks, which are in `raw_stacks`, and adds them to an empty snapshot in
 * that order. Their processes' address spaces must still be open.
 */
void snapshot_fill(struct snapshot *snapshot, seen_thread_vec *threads, const struct arch *arch,
		   const struct table *raw_stacks, struct stack_symbolizer *symbolizer, enum frame_mode mode);
