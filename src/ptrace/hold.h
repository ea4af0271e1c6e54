/* Holding a process still for a moment, to copy or change it. */
#pragma once

#include "base/table.h"
#include "proc/process.h"
#include "ptrace/stopper.h"

/* What is kept from one hold of a process to the next. */
struct holder {
	const struct process *process;
	struct table timed_waits; /* a thread's id -> when its wait began */
	int64_t fresh_wait_ns;    /* a timed wait that is younger may be begun afresh */
	bool only_reads;
	bool may_restart_timeout; /* to borrow a thread, if there is no other way */
	bool restarted_timeout;
	bool writes_through_thread; /* since /proc/PID/mem has refused */
	struct error failure;       /* why a hold could not start its thread, or "" */
};

enum hold_scope {
	HOLD_CHOSEN,  /* only those that the work passes to hold_thread; nothing can be written */
	HOLD_RUNNING, /* blocked threads are left asleep, and may wake at any moment */
	HOLD_ALL,     /* no thread can run, or be in a call that changes the process's memory */
};

struct hold {
	struct holder *holder;
	struct stopper stopper;
	struct table stops; /* a thread's id -> struct stop */
	int memory;         /* /proc/PID/mem, which after an exec no longer leads to the process */
};

void holder_init(struct holder *holder, const struct process *process);
void holder_deinit(struct holder *holder);

/*
 * Stops the threads, calls `work`, and lets them go. If that would harm one of them, `work` is not called;
 * a call some milliseconds later may find a timed wait just begun, which can be stopped. Returns the pause,
 * or 0 if no thread was stopped. SIGCHLD must be blocked.
 */
int64_t hold_process(struct holder *holder, enum hold_scope scope,
		     void (*work)(struct hold *hold, void *context), void *context);

/* Asks one thread to stop, and waits briefly; the stop's phase tells what came of it. NULL if it is unsafe.
 */
struct stop *hold_thread(struct hold *hold, pid_t tid);

/* A held thread that can be made to run a system call, stopping a blocked one if need be; or NULL. */
struct stop *hold_borrow_thread(struct hold *hold);

/* Writes even where the target may not. The kernel keeps instruction caches in step. `size` is a multiple
 * of 8. */
must_check bool hold_write(struct hold *hold, uint64_t address, const void *bytes, size_t size);
