/*
 * Who waits for a task. A task has callbacks, which lead to the tasks that await it, or to another future, as
 * gather's do. A task counts only if the future that it waits for is the one that led to it.
 */
#pragma once

#include "runtimes/python/tasks/decoder.h"
#include "runtimes/python/tasks/task.h"

/* Fills `awaiters`. */
void awaiters_list(struct task_decoder *decoder, struct python_task *task);

/* Fills `awaiter_frames` and what goes with them. False if one of the awaiters is just changing. */
must_check bool awaiters_follow(struct task_decoder *decoder, struct python_task *task);
