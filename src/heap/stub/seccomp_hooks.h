/* The hooks that end the stub's system calls before the target installs a seccomp filter. */
#pragma once

#include "hook.h"

enum {
	PR_SET_SECCOMP = 22,
	SECCOMP_MODE_STRICT = 1,
	SECCOMP_SET_MODE_STRICT = 0,
	SECCOMP_SET_MODE_FILTER = 1
};

/* The filter may be for all threads, and might kill one that is still waiting for pidprof. */
SLOW void prepare_for_filter(void)
{
	const int64_t millisecond[] = { 0, 1000000 };
	if (!area.private.on || area.shared.despite_seccomp || atomic_exchange(&area.shared.sandboxed, true))
		return;
	for (uint32_t callers, waits = 0; (callers = area.shared.callers) && waits < 10 * STUB_PATIENCE_MS;
	     waits++)
		stub_system_call(STUB_FUTEX, &area.shared.callers, FUTEX_WAIT, callers, millisecond);
}

/* Programs test for seccomp with calls that are bound to fail: strict mode with flags, or no filter. */
FAST bool can_set_filter(word operation, word flags, word filter)
{
	return (int)operation == SECCOMP_SET_MODE_FILTER
		       ? filter
		       : (int)operation == SECCOMP_SET_MODE_STRICT && !(int)flags;
}

FAST bool can_set_mode(word option, word mode, word filter)
{
	return (int)option == PR_SET_SECCOMP && (mode == SECCOMP_MODE_STRICT || filter);
}

static word on_prctl(word option, word b, word c, word d, word e)
{
	if (can_set_mode(option, b, c))
		prepare_for_filter();
	return ((word(*)(word, ...))area.code.real[HOOK_PRCTL])(option, b, c, d, e);
}

static word on_syscall(word number, word a, word b, word c, word d, word e, word f)
{
	if ((number == STUB_SECCOMP && can_set_filter(a, b, c)) ||
	    (number == STUB_PRCTL && can_set_mode(a, b, c)))
		prepare_for_filter();
	return ((word(*)(word, ...))area.code.real[HOOK_SYSCALL])(number, a, b, c, d, e, f);
}
