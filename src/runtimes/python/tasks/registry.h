/* asyncio's own records of its tasks, which change while they are read. */
#pragma once

#include "runtimes/python/tasks/roots.h"

enum { PYTHON_TASK_LIMIT = 1 << 20 };

/* Appends tasks, and weak references to tasks. False if some may be missing. */
bool registry_list(struct python_subject subject, const struct task_roots *roots, word_vec *entries);

/* The task that an entry stands for; 0 if it has been freed since it was listed. */
uint64_t registry_resolve(struct task_decoder *decoder, const struct task_roots *roots, uint64_t entry);

/* Appends tasks that are running. If `thread_state` is not 0, those of other threads may be left out. */
void registry_list_running(struct reader *reader, const struct task_roots *roots, uint64_t thread_state,
			   word_vec *tasks);
