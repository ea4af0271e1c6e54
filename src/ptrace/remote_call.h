/*
 * Having a held thread make one system call. At every moment the thread is either as it was, or in a
 * trampoline that puts it back by itself, so that pidprof may be killed at any step.
 */
#pragma once

#include "ptrace/hold.h"

enum { TRAMPOLINE_BYTES = 32, TRAMPOLINE_NAME_AT = 24 };

/* The trampoline's code, and after it the text "pidprof", for calls that need a name. */
extern const uint8_t trampoline_code[TRAMPOLINE_BYTES];

/*
 * False if the call was not made. Afterwards the thread may be fit for no more calls, as when a signal
 * has come for it: borrow it anew each time.
 */
must_check bool remote_call(struct hold *hold, struct stop *stop, uint64_t trampoline,
			    const struct system_call *call, int64_t *result);
