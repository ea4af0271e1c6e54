/*
 * Which goroutine a thread is working for while it is on a stack of its own. A thread is known by its stack
 * pointer, since /proc shows no other register of a blocked one, and its id may be of another namespace.
 */
#pragma once

#include "runtimes/go/process.h"

struct go_current {
	bool exists;
	struct span stack;
	/* As of its switch to the system stack; stale at other times. */
	uint64_t saved_pc, saved_sp, saved_fp, saved_link;
	uint64_t vdso_sp; /* its SP, if the thread is calling the vDSO; or 0 */
};

/* Reads the runtime's list of threads again, unless that would take too large a share of the time. */
void go_threads_refresh(struct go_process *process, const struct space *space);

/* The thread that has `sp` in one of its own stacks, as of the last refresh; or NULL. */
const struct go_thread *go_threads_find(const struct go_process *process, uint64_t sp);

/* The thread must be at rest. */
must_check bool go_thread_read_current(const struct go_process *process, const struct space *space,
				       const struct go_thread *thread, struct go_current *current);
