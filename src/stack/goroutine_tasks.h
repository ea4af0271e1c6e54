/* A Go program's goroutines, as tasks. */
#pragma once

#include "stack/task_list.h"
#include "stack/walker.h"

/* Appends them in the order of their ids. Does nothing if the process has no Go in it. */
void goroutine_tasks_read(struct stack_process *process, struct task_list *list);
