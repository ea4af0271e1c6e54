/* Reading all of a process's tasks while it runs. Each is whole, but they are of different instants. */
#pragma once

#include "runtimes/python/tasks/event_loops.h"
#include "runtimes/python/tasks/task.h"

struct task_listener {
	/* Then each task has its `awaiter_frames`, and none is running; otherwise, its name and `awaiters`.
	 */
	bool is_sampling;
	bool wants_locals;
	/* A task may come twice. */
	void (*add)(struct task_listener *self, struct python_task *task);
	void (*note)(struct task_listener *self, const char *text);
};

/* Returns how many were left out because they changed or ended while they were read. */
size_t python_tasks_list(struct event_loops *loops, struct python_subject subject,
			 struct task_listener *listener);
