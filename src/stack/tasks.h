/* Reading the tasks of every runtime in a process, while it runs or from a core file. Nothing is stopped. */
#pragma once

#include "stack/task_list.h"
#include "stack/walker.h"

/*
 * Fills an empty list. The process's modules must be fresh. What a runtime learns for the next time, it keeps
 * in the struct stack_process.
 */
void tasks_read(struct stack_process *process, struct task_list *list);
