/* What the files of this folder share while they explain one snapshot's waits. */
#pragma once

#include "proc/open_files.h"
#include "proc/sockets.h"
#include "snapshot/seen.h"

struct waiter {
	struct seen_thread *seen;
	struct snapshot_thread *thread;
	const struct snapshot_process *process;
	/* See stillness.h. */
	const struct process *live;
	bool was_in_call;
	struct schedstat totals;
};

struct inquiry {
	struct snapshot *snapshot;
	struct stack_symbolizer *symbolizer;
	bool live;
	VEC(struct waiter) waiters; /* every thread, blocked or not */
	/* Of the process whose waiters are being explained, and filled when first needed. */
	struct table by_inner_id;          /* its threads -> struct waiter * */
	struct table children_by_inner_id; /* -> pid_t */
	bool has_children, has_maps;
	struct maps maps;
	struct open_files open_files;
	struct sockets sockets;
};

static inline bool waiter_is_blocked(const struct waiter *waiter)
{
	return waiter->seen->stack && waiter->seen->waits && waiter->seen->observation.state > STATE_QUEUED;
}

static inline const struct space *waiter_space(const struct waiter *waiter)
{
	return &waiter->seen->stack->process->space;
}

/* A text that lasts as long as the snapshot. */
const char *inquiry_text(struct inquiry *inquiry, const char *format, ...) printf_like(2);

void inquiry_forget_process(struct inquiry *inquiry);

/* Names a live process as the holder. */
void inquiry_blame_process(struct inquiry *inquiry, struct snapshot_wait *wait, pid_t pid);
