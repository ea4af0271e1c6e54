#include "stack/walker.h"

void stack_walker_init(struct stack_walker *walker, struct modules *modules)
{
	*walker = (struct stack_walker){ .modules = modules };
	unwind_cache_init(&walker->cache);
	pythons_init(&walker->pythons);
}

void stack_walker_deinit(struct stack_walker *walker)
{
	unwind_cache_deinit(&walker->cache);
	pythons_deinit(&walker->pythons);
	table_deinit(&walker->locks);
	table_deinit(&walker->files);
	kernel_names_deinit(&walker->kernel);
	vec_deinit(&walker->native.frames);
	vec_deinit(&walker->raw);
}

void stack_walker_forget(struct stack_walker *walker, const module_vec *retired)
{
	builds_forget(&walker->pythons.builds, retired);
	unwind_cache_forget(&walker->cache, retired);
}

void stack_process_init(struct stack_process *process, struct stack_walker *walker, struct space space)
{
	*process = (struct stack_process){ .walker = walker, .space = space };
	python_process_init(&process->python);
}

void stack_process_deinit(struct stack_process *process)
{
	space_deinit(&process->space);
	python_process_deinit(&process->python);
	event_loops_destroy(process->event_loops);
	go_process_deinit(&process->go);
}

bool stack_process_find_runtimes(struct stack_process *process)
{
	return python_process_update(&process->walker->pythons, &process->python, &process->space);
}

void stack_process_refresh(struct stack_process *process)
{
	space_refresh_modules(&process->space);
	stack_process_find_runtimes(process);
	stack_process_find_event_loops(process);
}

void stack_process_find_event_loops(struct stack_process *process)
{
	if (process->walker->reads_awaiters && stack_process_runs_python(process))
		event_loops_refresh(&process->event_loops, python_subject_of_process(process));
}

void stack_thread_deinit(struct stack_thread *thread)
{
	python_thread_deinit(&thread->python);
}

void stack_thread_refresh_name(struct stack_thread *thread)
{
	python_thread_refresh_name(python_subject_of(thread));
}
