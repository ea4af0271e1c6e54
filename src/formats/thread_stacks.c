/* A snapshot as text, with the threads that share a stack, a state and a wait grouped. */
#include "base/text.h"
#include "formats/format.h"
#include "formats/stack_text.h"
#include "formats/task_text.h"
#include "formats/wait_text.h"

typedef VEC(const struct snapshot_thread *) thread_group;

static void write_timeouts(const thread_group *group, FILE *out)
{
	const struct snapshot_wait *first = &group->items[0]->wait;
	int64_t least_ns = INT64_MAX, most_ns = 0;
	vec_each (thread, group) {
		least_ns = MIN(least_ns, (*thread)->wait.timeout_ns);
		most_ns = MAX(most_ns, (*thread)->wait.timeout_ns);
	}
	struct short_text least = quantity_text(least_ns, UNIT_NANOSECONDS),
			  most = quantity_text(most_ns, UNIT_NANOSECONDS);
	bool differ = !text_equal(least.text, most.text);
	fprintf(out, "%s%s%s%s%s", first->until_deadline ? "" : "timeout ", least.text, differ ? " to " : "",
		differ ? most.text : "", first->until_deadline ? " left" : "");
}

static void write_wait(const thread_group *group, FILE *out)
{
	const struct snapshot_wait *wait = &group->items[0]->wait;
	if (!wait->kind)
		return;
	fputs("  ", out);
	write_wait_text(wait, out);
	if (wait->timeout_ns != NO_TIMEOUT) {
		fputs("; ", out);
		write_timeouts(group, out);
	}
	fputc('\n', out);
}

static void write_heading(const thread_group *group, FILE *out)
{
	enum { LINE_WIDTH = 90 };
	const struct snapshot_thread *first = group->items[0];
	int column =
		group->count == 1 ? fprintf(out, "\nThread") : fprintf(out, "\n%zu threads:", group->count);
	vec_each (thread, group) {
		if (column > LINE_WIDTH)
			column = fprintf(out, "\n ");
		column += fprintf(out, " ");
		column += write_id_and_name((*thread)->tid, (*thread)->name, out);
		column += fprintf(out, "%s", thread == &vec_last(group) ? "" : ",");
	}
	scoped_free char *doing =
		view_state_text(&(struct view_state){ first->state, first->syscall, first->gil, 0 });
	fprintf(out, "%s%s\n", group->count == 1 ? ": " : "\n  ", doing);
}

/* Equal texts have equal addresses. */
static thread_group *group_of(struct table *groups, const struct snapshot_thread *thread)
{
	const struct snapshot_wait *wait = &thread->wait;
	const uint64_t numbers[] = { wait->address,
				     (uint64_t)wait->descriptor,
				     (uint64_t)wait->holder,
				     wait->timeout_ns == NO_TIMEOUT,
				     wait->until_deadline,
				     thread->in_cycle,
				     wait->kind ? hash_bytes(wait->kind, strlen(wait->kind)) : 0 };
	const char *texts[] = { thread->state,        thread->syscall, thread->gil,
				thread->fatal_signal, wait->name,      wait->detail };
	scoped_vec word_vec key = { 0 };
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		vec_push(&key, numbers[i]);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		vec_push(&key, (uintptr_t)texts[i]);
	append_stack_key(&thread->stack, &key);
	return table_put(groups, key.items, key.count * sizeof *key.items, NULL);
}

/* The thread that crashed, those of a deadlock, those that wait behind one, and then the rest. */
static int urgency(const struct snapshot_thread *thread)
{
	return *thread->fatal_signal ? 3 : thread->in_cycle ? 2 : thread->deadlock > 0;
}

static int compare_groups(const void *left, const void *right)
{
	const thread_group *a = left, *b = right;
	int order = COMPARE(urgency(b->items[0]), urgency(a->items[0]));
	if (!order)
		order = COMPARE(b->count, a->count);
	return order ? order : COMPARE(a->items[0], b->items[0]);
}

static void write_process(const struct snapshot_process *process, bool titled, FILE *out)
{
	scoped_table by_key = TABLE_OF(thread_group);
	size_t count = process->threads.count, shown = 0;
	vec_each (thread, &process->threads) {
		thread_group *group = thread->hidden ? NULL : group_of(&by_key, thread);
		if (group)
			vec_push(group, thread);
		shown += !thread->hidden;
	}
	scoped_vec VEC(thread_group) groups = { 0 };
	for (uint32_t id = 0; id < table_count(&by_key); id++)
		vec_push(&groups, *(thread_group *)table_value(&by_key, id));
	vec_sort(&groups, compare_groups);
	bool has_heading = shown;
	vec_each (task, &process->tasks)
		has_heading |= !task->hidden;
	if (has_heading)
		fprintf(out, "\nProcess %d \"%s\", %zu thread%s", process->pid, process->name, count,
			count == 1 ? "" : "s");
	if (has_heading && shown < count)
		fprintf(out, ", %zu shown", shown);
	if (has_heading)
		fprintf(out, "%s%s\n", titled ? "\n  " : "", titled ? process->title : "");
	vec_each (group, &groups) {
		write_heading(group, out);
		write_wait(group, out);
		write_stack_text(&group->items[0]->stack, out);
		vec_deinit(group);
	}
	write_task_text(process, out);
}

static bool has_urgent_thread(const struct snapshot_process *process)
{
	vec_each (thread, &process->threads)
		if (urgency(thread))
			return true;
	return false;
}

static void write_fatal_signal(const struct snapshot_thread *thread, FILE *out)
{
	if (!*thread->fatal_signal)
		return;
	fprintf(out, "Ended by %s, in thread ", thread->fatal_signal);
	write_id_and_name(thread->tid, thread->name, out);
	fputs(".\n", out);
}

void write_thread_stacks(const struct snapshot *snapshot, FILE *out)
{
	fprintf(out, "Command: %s\n", snapshot->command);
	vec_each (process, &snapshot->processes)
		vec_each (thread, &process->threads)
			write_fatal_signal(thread, out);
	write_deadlocks(snapshot, out);
	for (int urgent = 1; urgent >= 0; urgent--)
		vec_each (process, &snapshot->processes)
			if (has_urgent_thread(process) == urgent)
				write_process(process, *process->title && process->title != snapshot->command,
					      out);
}
