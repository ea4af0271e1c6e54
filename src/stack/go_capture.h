/* The part of a capture that is Go's own: a thread on its system stack has the rest of its stack elsewhere.
 */
#pragma once

#include "runtimes/go/threads.h"
#include "unwind/stack_copy.h"

/* Call after stack_copy_take, while the thread is still at rest. It reads nothing in another process. */
void go_capture_copy(const struct go_process *process, uint64_t sp, struct stack_copy *stack);

/* Call when a walk ends with UNWIND_NEEDS_GOROUTINE. True if the next copy may do better. */
bool go_capture_learn(struct go_process *process, uint64_t sp, const struct stack_copy *stack);
