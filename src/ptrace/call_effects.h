/* What a ptrace stop does to each system call. */
#pragma once

#include "arch/arch.h"

/* What a stop costs a thread that is blocked in a call, from least to most. */
enum stop_cost {
	COST_NOTHING, /* it waits on, to the same deadline */
	COST_TIMEOUT, /* its timeout, if it has one, starts afresh */
	COST_INPUT,   /* the same, and it may return less input than it was to wait for */
	COST_RESULT,  /* it may fail or return short */
};

/* A stop makes this call fail with EINTR while it waits, and it has then done nothing. */
bool syscall_is_not_restartable(enum syscall_kind kind);

/* After failing with EINTR, the call can be made again. */
bool syscall_is_repeatable(const struct system_call *call);

/* After a stop, the kernel has the thread go on with this call by entering restart_syscall. */
bool syscall_needs_restart_syscall(const struct system_call *call);

/* `sp` is the thread's stack pointer. A `filtered` thread, one under seccomp, repeats such a call instead. */
enum stop_cost syscall_stop_cost(const struct system_call *call, uint64_t sp, bool filtered);

/* A stop can change this call's outcome even after the thread has been woken, as its timeout fires. */
bool syscall_is_at_risk_while_waking(const struct system_call *call, enum stop_cost cost);
