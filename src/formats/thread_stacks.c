/* A snapshot as text, with the threads that share a stack and a state grouped. */
#include "formats/format.h"

enum { NAME_WIDTH_LIMIT = 48 };

typedef VEC(const struct snapshot_thread *) thread_group;

static void write_heading(const thread_group *group, FILE *out)
{
	enum { LINE_WIDTH = 90 };
	const struct snapshot_thread *first = group->items[0];
	int column =
		group->count == 1 ? fprintf(out, "\nThread") : fprintf(out, "\n%zu threads:", group->count);
	vec_each (thread, group) {
		if (column > LINE_WIDTH)
			column = fprintf(out, "\n ");
		column += fprintf(out, " %d \"%s\"%s", (*thread)->tid, (*thread)->name,
				  thread == &vec_last(group) ? "" : ",");
	}
	scoped_free char *doing =
		view_state_text(&(struct view_state){ first->state, first->syscall, first->gil, 0 });
	fprintf(out, "%s%s\n", group->count == 1 ? ": " : "\n  ", doing);
}

static bool is_same_frame(const struct snapshot_frame *a, const struct snapshot_frame *b)
{
	return a->function == b->function && a->module == b->module && a->file == b->file &&
	       a->line == b->line && a->inlined == b->inlined;
}

static void write_frames(const struct snapshot_thread *thread, FILE *out)
{
	int width = 0;
	vec_each (frame, &thread->frames)
		width = MAX(width, (int)strnlen(frame->function, NAME_WIDTH_LIMIT));
	for (size_t at = 0, repeats; at < thread->frames.count; at += repeats) {
		const struct snapshot_frame *frame = &thread->frames.items[at];
		for (repeats = 1;
		     at + repeats < thread->frames.count && is_same_frame(frame, frame + repeats);)
			repeats++;
		fprintf(out, "    %-*s", *frame->module || *frame->file ? width + 2 : 0, frame->function);
		fprintf(out, "%s%s", (int)strlen(frame->function) > width ? "  " : "", frame->module);
		if (*frame->file)
			fprintf(out, "%s%s", *frame->module ? "  " : "", frame->file);
		if (frame->line)
			fprintf(out, ":%u", frame->line);
		if (frame->inlined)
			fputs("  (inlined)", out);
		if (repeats > 1)
			fprintf(out, "  (%zu times)", repeats);
		fputc('\n', out);
	}
}

static void write_process(const struct snapshot_process *process, FILE *out)
{
	scoped_table stacks = { 0 };
	scoped_table groups = TABLE_OF(thread_group);
	vec_each (thread, &process->threads) {
		uintptr_t key[] = { table_intern(&stacks, thread->frames.items,
						 thread->frames.count * sizeof *thread->frames.items),
				    (uintptr_t)thread->state, (uintptr_t)thread->syscall,
				    (uintptr_t)thread->gil };
		thread_group *group = table_put(&groups, key, sizeof key, NULL);
		vec_push(group, thread);
	}
	size_t count = process->threads.count;
	fprintf(out, "\nProcess %d \"%s\", %zu thread%s\n", process->pid, process->name, count,
		count == 1 ? "" : "s");
	for (uint32_t id = 0; id < table_count(&groups); id++) {
		thread_group *group = table_value(&groups, id);
		write_heading(group, out);
		write_frames(group->items[0], out);
		vec_deinit(group);
	}
}

void write_thread_stacks(const struct snapshot *snapshot, FILE *out)
{
	fprintf(out, "Command: %s\n", snapshot->command);
	vec_each (process, &snapshot->processes)
		write_process(process, out);
}
