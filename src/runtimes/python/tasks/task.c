#include "runtimes/python/tasks/task.h"

void python_task_begin(struct python_task *task, enum python_task_kind kind, uint64_t address)
{
	task->kind = kind;
	task->address = address;
	task->future = task->awaited = task->root_frame = 0;
	task->awaited_type = NULL;
	task->frames.count = task->name.count = task->awaiters.count = task->awaiter_frames.count = 0;
	task->awaiters_omitted = false;
	python_locals_deinit(&task->locals);
}

void python_task_deinit(struct python_task *task)
{
	vec_deinit(&task->frames);
	vec_deinit(&task->name);
	vec_deinit(&task->awaiters);
	vec_deinit(&task->awaiter_frames);
	python_locals_deinit(&task->locals);
}
