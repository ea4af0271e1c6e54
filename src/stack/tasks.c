#include "stack/tasks.h"

void tasks_read(struct stack_process *process, struct task_list *list)
{
	(void)process;
	(void)list;
}
