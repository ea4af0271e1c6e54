/*
 * Having a held thread make one system call. At every moment the thread is either as it was, or in a
 * trampoline that puts it back by itself, so that pidprof may be killed at any step.
 */
#pragma once

#include "ptrace/hold.h"

/*
 * `trampoline` is where the target has the CPU's trampoline. The call's kind counts, not its number.
 * False if the call was not made. Afterwards the thread may be fit for no more calls, as when a signal
 * has come for it: borrow it anew each time.
 */
must_check bool remote_call(struct hold *hold, struct stop *stop, uint64_t trampoline,
			    const struct system_call *call, int64_t *result);
