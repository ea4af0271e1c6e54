#include "stack/tasks.h"

#include "stack/goroutine_tasks.h"

void tasks_read(struct stack_process *process, struct task_list *list)
{
	goroutine_tasks_read(process, list);
}
