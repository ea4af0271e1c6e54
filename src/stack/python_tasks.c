#include "stack/python_tasks.h"

#include "runtimes/python/tasks/listing.h"
#include "stack/interleave.h"

struct listed {
	uint32_t index;   /* in the list */
	uint64_t awaited; /* 0 unless it waits */
};

struct link {
	struct awaiter awaiter;
	uint32_t task;
};

struct collector {
	struct task_listener listener;
	struct task_list *list;
	struct code_store *store;
	struct table listed; /* by address */
	VEC(struct link) links;
	word_vec raw;
};

static const enum task_kind kinds[] = { [PYTHON_TASK_ASYNCIO] = TASK_ASYNCIO,
					[PYTHON_TASK_TORNADO] = TASK_TORNADO,
					[PYTHON_TASK_GREENLET] = TASK_GREENLET };

static uint32_t stack_of(struct collector *collector, const struct python_task *task)
{
	word_vec *raw = &collector->raw;
	raw->count = 0;
	if (task->awaiters_omitted)
		vec_push(raw, raw_marker(MARKER_OMITTED));
	append_python_frames(collector->store, task->awaiter_frames.items, task->awaiter_frames.count, raw);
	append_python_frames(collector->store, task->frames.items, task->frames.count, raw);
	return task_list_stack(collector->list, raw->items, raw->count);
}

static void add(struct task_listener *listener, struct python_task *found)
{
	static const char *const states[] = { [PYTHON_TASK_RUNNING] = "running",
					      [PYTHON_TASK_READY] = "ready",
					      [PYTHON_TASK_AWAITING] = "awaiting",
					      [PYTHON_TASK_SUSPENDED] = "suspended" };
	struct collector *collector = (struct collector *)listener;
	struct task_list *list = collector->list;
	bool is_new;
	struct listed *listed =
		table_put(&collector->listed, &found->address, sizeof found->address, &is_new);
	/* A later task may have an earlier one's address. A dump needs one id each, but a profile needs both.
	 */
	if (!is_new && !listener->is_sampling)
		return;
	*listed = (struct listed){ (uint32_t)list->tasks.count, found->awaited_type ? found->awaited : 0 };
	struct task task = {
		.kind = kinds[found->kind],
		.id = found->address,
		.name = found->name.count ? task_list_text(list, (char *)found->name.items) : NULL,
		.state = states[found->state],
		.stack = stack_of(collector, found),
		.on_thread = found->state == PYTHON_TASK_RUNNING,
		.awaited_type = found->awaited_type ? task_list_text(list, found->awaited_type) : NULL,
		.root_frame = found->root_frame,
	};
	if (found->locals.count) {
		python_locals_copy(&task.locals, &found->locals);
		vec_each (frame, &found->frames)
			vec_push(&task.frames, *frame);
	}
	vec_push(&list->tasks, task);
	vec_each (awaiter, &found->awaiters)
		vec_push(&collector->links, (struct link){ *awaiter, listed->index });
}

static void note(struct task_listener *listener, const char *text)
{
	task_list_note(((struct collector *)listener)->list, text);
}

void python_tasks_read(struct stack_process *process, struct task_list *list)
{
	struct stack_walker *walker = process->walker;
	if (!stack_process_runs_python(process))
		return;
	struct python_subject subject = python_subject_of_process(process);
	struct collector collector = { { walker->reads_awaiters, walker->reads_locals, add, note },
				       list,
				       &walker->pythons.store,
				       .listed = TABLE_OF(struct listed) };
	event_loops_refresh(&process->event_loops, subject);
	list->torn += python_tasks_list(process->event_loops, subject, &collector.listener);
	vec_each (link, &collector.links) {
		uint32_t id = table_find(&collector.listed, &link->awaiter.task, sizeof link->awaiter.task);
		const struct listed *awaiter = id == NO_ID ? NULL : table_value(&collector.listed, id);
		/* It was read at another instant. */
		if (awaiter && awaiter->awaited == link->awaiter.awaited)
			vec_push(&list->tasks.items[link->task].awaiters, awaiter->index);
	}
	table_deinit(&collector.listed);
	vec_deinit(&collector.links);
	vec_deinit(&collector.raw);
}
