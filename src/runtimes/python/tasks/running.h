/* The tasks that await the one which a thread is running. */
#pragma once

#include "runtimes/python/tasks/event_loops.h"

/* Sets the stack's `awaiters` and `task_frame`. Call it straight after python_stack_take. */
void running_task_take(struct event_loops *loops, struct python_subject subject, struct python_stack *stack);
