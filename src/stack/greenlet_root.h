/*
 * Where the running greenlet's native stack ends. Greenlets share their thread's stack: above the call that
 * started one lies whatever others have left there, which unwinds to false callers or to none.
 */
#pragma once

#include "runtimes/python/stacks.h"
#include "unwind/unwinder.h"

/*
 * Cuts the stack at that call, which is remembered in `process`. True if the thread is halfway through a
 * switch, when its Python frames do not belong with its native ones; only the switch's own frames are left.
 * `thread_top` is the highest root that the thread is known to have.
 */
bool greenlet_cut_stack(struct python_process *process, struct python_stack *python, uint64_t thread_top,
			struct native_stack *native);
