/*
 * Reads the goroutines of a process that goes on running. A goroutine's g is read before and after its stack,
 * and the runtime counts in it each time that it stops running, so a stack that was in use meanwhile is
 * known.
 */
#pragma once

#include "runtimes/go/process.h"

enum { GOROUTINE_LIMIT = 1 << 22 };

struct goroutine {
	uint64_t id;
	const char *state; /* as Go's tracebacks word it; NULL for a status that is not known */
	bool on_thread;
	pid_t inner_tid;      /* of that thread, or 0 */
	uint64_t pc, sp;      /* `pc` is within the instruction that it has stopped at */
	uint64_t link;        /* the link register, on a CPU that has one; or 0 */
	const uint8_t *stack; /* from `sp` up; empty if the goroutine is running */
	size_t stack_bytes;
	bool is_cut; /* the stack is too deep to be copied whole */
	bool is_last_attempt;
};

/* What it is given lasts only for the call. It may return false, but for a last attempt, to have another. */
typedef bool goroutine_visitor(void *context, const struct goroutine *goroutine);

struct goroutine_losses {
	size_t torn;       /* they changed during every attempt */
	size_t unreadable; /* as in a core file that was cut short */
	size_t over_limit;
};

/* Visits each one that is alive. The process must be readable. False if their list is not. */
must_check bool goroutines_read(struct go_process *process, const struct space *space,
				goroutine_visitor *visit, void *context, struct goroutine_losses *losses);
