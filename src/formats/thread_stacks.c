/* Each thread's stack at one instant, with threads that share one grouped. */
#include "formats/format.h"

#include <inttypes.h>

enum { NAME_WIDTH_LIMIT = 48 };

struct group {
	struct id_list nodes;
	id_vec threads;
};

static void write_heading(const struct view *view, const struct group *group, FILE *out)
{
	enum { LINE_WIDTH = 90 };
	const struct view_thread *first = &view->threads.items[group->threads.items[0]];
	const struct view_state *state = &view->states.items[first->main_state];
	int column = group->threads.count == 1 ? fprintf(out, "\nThread")
					       : fprintf(out, "\n%zu threads:", group->threads.count);
	vec_each (id, &group->threads) {
		const struct view_thread *thread = &view->threads.items[*id];
		if (column > LINE_WIDTH)
			column = fprintf(out, "\n ");
		column += fprintf(out, " %" PRId64 " \"%s\"%s", thread->tid, thread->name,
				  id == &vec_last(&group->threads) ? "" : ",");
	}
	scoped_free char *doing = view_state_text(state);
	fprintf(out, "%s%s\n", group->threads.count == 1 ? ": " : "\n  ", doing);
}

static void write_stack(const struct view *view, struct id_list stack, FILE *out)
{
	int width = 0;
	for (size_t i = 0; i < stack.count; i++)
		width = MAX(width,
			    (int)strnlen(view->nodes.items[stack.items[i]].function, NAME_WIDTH_LIMIT));
	for (size_t i = stack.count; i--;) {
		const struct node *node = &view->nodes.items[stack.items[i]];
		size_t repeats = 1;
		for (; i && stack.items[i - 1] == stack.items[i]; i--)
			repeats++;
		fprintf(out, "    %-*s", *node->module || *node->file ? width + 2 : 0, node->function);
		fprintf(out, "%s%s", (int)strlen(node->function) > width ? "  " : "", node->module);
		if (*node->file)
			fprintf(out, "%s%s", *node->module ? "  " : "", node->file);
		if (node->line)
			fprintf(out, ":%u", node->line);
		if (!node->called)
			fputs("  (inlined)", out);
		if (repeats > 1)
			fprintf(out, "  (%zu times)", repeats);
		fputc('\n', out);
	}
}

static int compare_rows(const void *left, const void *right, void *argument)
{
	const struct view *view = argument;
	const struct view_thread *a = &view->threads.items[view_row(view, *(const uint32_t *)left).thread];
	const struct view_thread *b = &view->threads.items[view_row(view, *(const uint32_t *)right).thread];
	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->tid == a->pid ? 0 : a->tid, b->tid == b->pid ? 0 : b->tid);
}

static void write_process(const struct view *view, const uint32_t *rows, size_t count, FILE *out)
{
	scoped_table groups = TABLE_OF(struct group);
	scoped_vec id_vec key = { 0 };
	const struct view_thread *thread = NULL;
	for (size_t i = 0; i < count; i++) {
		struct row row = view_row(view, rows[i]);
		thread = &view->threads.items[row.thread];
		key.count = 0;
		vec_push(&key, thread->main_state);
		for (size_t at = 0; at < row.nodes.count; at++)
			vec_push(&key, row.nodes.items[at]);
		struct group *group = table_put(&groups, key.items, key.count * sizeof *key.items, NULL);
		group->nodes = row.nodes;
		vec_push(&group->threads, row.thread);
	}
	if (thread)
		fprintf(out, "\nProcess %" PRId64 " \"%s\", %zu thread%s\n", thread->pid, thread->process,
			count, count == 1 ? "" : "s");
	for (uint32_t id = 0; id < table_count(&groups); id++) {
		struct group *group = table_value(&groups, id);
		write_heading(view, group, out);
		write_stack(view, group->nodes, out);
		vec_deinit(&group->threads);
	}
}

void write_thread_stacks(const struct view *view, FILE *out)
{
	scoped_vec id_vec rows = { 0 };
	for (uint32_t id = 0; id < view_row_count(view); id++)
		if (view_row(view, id).values[view->by])
			vec_push(&rows, id);
	fprintf(out, "Command: %s\n", profile_text(view->profile, view->profile->command));
	if (!rows.count)
		return;
	qsort_r(rows.items, rows.count, sizeof *rows.items, compare_rows, (void *)view);
	for (size_t first = 0, end; first < rows.count; first = end) {
		int64_t pid = view->threads.items[view_row(view, rows.items[first]).thread].pid;
		for (end = first; end < rows.count &&
				  view->threads.items[view_row(view, rows.items[end]).thread].pid == pid;)
			end++;
		write_process(view, rows.items + first, end - first, out);
	}
}
