#include "stack/tasks.h"

#include "stack/goroutine_tasks.h"
#include "stack/python_tasks.h"

void tasks_read(struct stack_process *process, struct task_list *list)
{
	python_tasks_read(process, list);
	goroutine_tasks_read(process, list);
}
