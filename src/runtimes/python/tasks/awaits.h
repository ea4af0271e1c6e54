/* A chain of awaits: from a task's coroutine to the one that it awaits, and so on. */
#pragma once

#include "runtimes/python/tasks/decoder.h"
#include "runtimes/python/tasks/task.h"

enum await_chain { AWAITS_SUSPENDED, AWAITS_RUNNING, AWAITS_BROKEN };

/* Sets the task's frames and root frame. Its `awaited` must be set, as the chain has to end there. */
enum await_chain awaits_follow(struct task_decoder *decoder, uint64_t coroutine, struct python_task *task);
