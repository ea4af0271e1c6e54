#include "stack/task_list.h"

void task_list_deinit(struct task_list *list)
{
	vec_each (task, &list->tasks) {
		vec_deinit(&task->awaiters);
		vec_deinit(&task->frames);
		python_locals_deinit(&task->locals);
	}
	vec_deinit(&list->tasks);
	table_deinit(&list->stacks);
	table_deinit(&list->texts);
	table_deinit(&list->notes);
	list->torn = 0;
}

const char *task_list_text(struct task_list *list, const char *text)
{
	return table_key(&list->texts, table_intern(&list->texts, text, strlen(text)));
}

uint32_t task_list_stack(struct task_list *list, const code_address *raw, size_t count)
{
	return table_intern(&list->stacks, count ? raw : (const void *)"", count * sizeof *raw);
}

void task_list_note(struct task_list *list, const char *note)
{
	table_intern(&list->notes, note, strlen(note));
}

const struct task_words *task_words(enum task_kind kind)
{
	static const struct task_words words[] = {
		[TASK_ASYNCIO] = { "asyncio", "asyncio task", "asyncio tasks" },
		[TASK_TORNADO] = { "tornado", "Tornado coroutine", "Tornado coroutines" },
		[TASK_GREENLET] = { "greenlet", "greenlet", "greenlets" },
		[TASK_GOROUTINE] = { "goroutine", "goroutine", "goroutines" },
	};
	return &words[kind];
}
