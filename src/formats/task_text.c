#include "formats/task_text.h"

#include "formats/stack_text.h"

enum { NAMES_SHOWN = 4 };

/* "Task-2" comes before "Task-10". */
static int compare_tasks(const void *left, const void *right, void *process)
{
	const struct snapshot_task *tasks = ((const struct snapshot_process *)process)->tasks.items;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int by_name = strverscmp(tasks[a].name, tasks[b].name);
	return by_name ? by_name : COMPARE(a, b);
}

static void sort_tasks(const struct snapshot_process *process, const id_vec *tasks)
{
	if (tasks->count)
		qsort_r(tasks->items, tasks->count, sizeof *tasks->items, compare_tasks, (void *)process);
}

static void write_names(const struct snapshot_process *process, const id_vec *tasks, FILE *out)
{
	for (size_t i = 0; i < MIN(tasks->count, NAMES_SHOWN); i++) {
		const struct snapshot_task *task = &process->tasks.items[tasks->items[i]];
		fprintf(out, *task->name ? "%s\"%s\"" : "%s%s", i ? ", " : "",
			*task->name ? task->name : task->id);
	}
	if (tasks->count > NAMES_SHOWN)
		fprintf(out, " and %zu more", tasks->count - NAMES_SHOWN);
}

/* The tasks that any of a group waits for, or that wait for any of it. */
static id_vec related_to(const struct snapshot_process *process, const id_vec *group, bool awaiters)
{
	id_vec related = { 0 };
	scoped_table seen = { 0 };
	vec_each (index, group) {
		const struct snapshot_task *task = &process->tasks.items[*index];
		vec_each (other, awaiters ? &task->awaiters : &task->awaits)
			if (table_intern(&seen, other, sizeof *other) == related.count)
				vec_push(&related, *other);
	}
	sort_tasks(process, &related);
	return related;
}

static void write_group(const struct snapshot_process *process, const id_vec *group, FILE *out)
{
	const struct snapshot_task *first = &process->tasks.items[*group->items];
	fprintf(out, "\n%zu %s: ", group->count,
		group->count == 1 ? first->words->one : first->words->several);
	write_names(process, group, out);
	scoped_vec id_vec awaits = related_to(process, group, false);
	scoped_vec id_vec awaiters = related_to(process, group, true);
	fprintf(out, "\n  %s", first->state);
	if (first->tid)
		fprintf(out, ", on thread %d", first->tid);
	if (awaits.count || *first->awaited_type)
		fprintf(out, " %s", awaits.count ? "" : first->awaited_type);
	write_names(process, &awaits, out);
	fputs(awaiters.count ? "; awaited by " : "", out);
	write_names(process, &awaiters, out);
	fputc('\n', out);
	write_stack_text(&first->stack, out);
}

static int compare_groups(const void *left, const void *right, void *process)
{
	const id_vec *a = left, *b = right;
	return a->count != b->count ? COMPARE(b->count, a->count)
				    : compare_tasks(a->items, b->items, process);
}

void write_task_text(const struct snapshot_process *process, FILE *out)
{
	scoped_table by_key = TABLE_OF(id_vec);
	scoped_vec word_vec key = { 0 };
	for (uint32_t i = 0; i < process->tasks.count; i++) {
		const struct snapshot_task *task = &process->tasks.items[i];
		if (task->hidden)
			continue;
		const uint64_t words[] = { (uintptr_t)task->words, (uintptr_t)task->state,
					   (uint64_t)task->tid,
					   task->awaits.count ? 0 : (uintptr_t)task->awaited_type,
					   !task->awaiters.count };
		key.count = 0;
		for (size_t word = 0; word < COUNT_OF(words); word++)
			vec_push(&key, words[word]);
		append_stack_key(&task->stack, &key);
		id_vec *group = table_put(&by_key, key.items, key.count * sizeof *key.items, NULL);
		vec_push(group, i);
	}
	scoped_vec VEC(id_vec) groups = { 0 };
	for (uint32_t id = 0; id < table_count(&by_key); id++) {
		sort_tasks(process, table_value(&by_key, id));
		vec_push(&groups, *(id_vec *)table_value(&by_key, id));
	}
	if (groups.count)
		qsort_r(groups.items, groups.count, sizeof *groups.items, compare_groups, (void *)process);
	vec_each (group, &groups) {
		write_group(process, group, out);
		vec_deinit(group);
	}
}
