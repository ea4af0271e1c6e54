#include "snapshot/tasks.h"

#include "snapshot/locals.h"
#include "stack/interleave.h"
#include "stack/tasks.h"

#include <inttypes.h>

/* One process's part of the threads. */
struct seen_process {
	const struct seen_thread *threads;
	size_t count;
	struct stack_process *stack;
};

static pid_t inner_id_of(const struct seen_thread *thread)
{
	struct status status;
	return thread->inner_id                             ? thread->inner_id
	       : status_read(thread->identity.tid, &status) ? status.inner_id
							    : 0;
}

/* A running Python task gets the frames that its thread was seen to have. Returns that thread's id, or 0. */
static pid_t find_thread(struct seen_process process, struct task_list *list, struct task *task)
{
	for (const struct seen_thread *thread = process.threads; thread < process.threads + process.count;
	     thread++) {
		if (task->inner_tid && task->inner_tid == inner_id_of(thread))
			return thread->identity.tid;
		const python_frames *frames = &thread->python.frames;
		for (size_t count = 1; task->root_frame && count <= frames->count; count++) {
			if (frames->items[count - 1].address != task->root_frame)
				continue;
			scoped_vec word_vec raw = { 0 };
			append_python_frames(&process.stack->walker->pythons.store, frames->items, count,
					     &raw);
			task->stack = task_list_stack(list, raw.items, raw.count);
			return thread->identity.tid;
		}
	}
	return 0;
}

static const char *known(struct snapshot *snapshot, const char *text)
{
	return snapshot_text(snapshot, text ? text : "");
}

static void add_tasks(struct snapshot *snapshot, struct snapshot_process *to, struct seen_process process,
		      struct task_list *list)
{
	vec_each (task, &list->tasks) {
		scoped_free char *id = task->kind == TASK_GOROUTINE ? text_format("%" PRIu64, task->id)
								    : text_format("%#" PRIx64, task->id);
		vec_push(&to->tasks,
			 (struct snapshot_task){ task_words(task->kind), known(snapshot, id),
						 known(snapshot, task->name), known(snapshot, task->state),
						 task->on_thread ? find_thread(process, list, task) : 0,
						 .awaited_type = known(snapshot, task->awaited_type) });
	}
	vec_each (task, &list->tasks) {
		uint32_t i = (uint32_t)(task - list->tasks.items);
		vec_each (awaiter, &task->awaiters) {
			vec_push(&to->tasks.items[i].awaiters, *awaiter);
			vec_push(&to->tasks.items[*awaiter].awaits, i);
		}
	}
}

static void name_stacks(struct snapshot *snapshot, struct snapshot_process *to, const struct task_list *list,
			struct stack_symbolizer *symbolizer, enum frame_mode mode)
{
	scoped(symbolization_deinit) struct symbolization symbolization;
	symbolization_init(&symbolization, symbolizer, &snapshot->names);
	scoped_free uint32_t *named = allocate(table_count(&list->stacks), sizeof *named);
	for (uint32_t id = 0; id < table_count(&list->stacks); id++)
		named[id] = symbolize_stack(&symbolization, &list->stacks, id);
	scoped(frame_roles_deinit) struct frame_roles roles;
	frame_roles_init(&roles, &snapshot->names);
	scoped_vec id_vec storage = { 0 };
	for (size_t i = 0; i < list->tasks.count; i++) {
		const struct task *task = &list->tasks.items[i];
		struct id_list stack = profile_stack(&snapshot->names, named[task->stack]),
			       shown = frames_shown(&roles, mode, stack, &storage);
		to->tasks.items[i].hidden = stack.count && !shown.count;
		snapshot_set_frames(snapshot, &to->tasks.items[i].stack, shown);
		snapshot_set_locals(snapshot, &to->tasks.items[i].stack, shown, &task->frames, &task->locals);
	}
}

static void add_notes(struct snapshot *snapshot, pid_t pid, const struct task_list *list)
{
	for (uint32_t id = 0; id < table_count(&list->notes); id++)
		profile_add_note(&snapshot->names, "%s", (const char *)table_key(&list->notes, id));
	if (list->torn)
		profile_add_note(
			&snapshot->names,
			"left out, since they changed while they were read: %zu of the tasks of process %d",
			list->torn, pid);
}

void snapshot_add_tasks(struct snapshot *snapshot, const seen_thread_vec *threads,
			struct stack_symbolizer *symbolizer, enum frame_mode mode)
{
	const struct seen_thread *next = threads->items;
	vec_each (to, &snapshot->processes) {
		struct seen_process process = { next, to->threads.count, NULL };
		for (; next < process.threads + process.count; next++)
			if (next->stack)
				process.stack = next->stack->process;
		if (!process.stack)
			continue;
		scoped(task_list_deinit) struct task_list list = { 0 };
		tasks_read(process.stack, &list);
		add_notes(snapshot, to->pid, &list);
		if (!list.tasks.count)
			continue;
		add_tasks(snapshot, to, process, &list);
		name_stacks(snapshot, to, &list, symbolizer, mode);
	}
}
