/* Python's asyncio tasks, Tornado coroutines and greenlets, as tasks. */
#pragma once

#include "stack/task_list.h"
#include "stack/walker.h"

/* Appends to the list. */
void python_tasks_read(struct stack_process *process, struct task_list *list);
