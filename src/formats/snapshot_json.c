/* A snapshot as JSON. docs/hangs.md lists the keys. */
#include "base/clock.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/json.h"

#include <inttypes.h>

static void put_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, ", \"%s\": ", key);
	json_put_text(out, text);
}

static void put_known(FILE *out, const char *key, const char *text)
{
	if (*text)
		put_text(out, key, text);
}

/* As text, since many readers keep only 53 bits of a number. */
static void put_address(FILE *out, uint64_t address)
{
	if (address)
		fprintf(out, ", \"address\": \"%#" PRIx64 "\"", address);
}

static void write_frame(const struct snapshot_stack *stack, const struct snapshot_frame *frame, FILE *out)
{
	/* A Python frame's name ends in its file. */
	scoped_free char *suffix = text_format(" (%s)", path_base(frame->file));
	size_t length = strlen(frame->function) -
			(!*frame->module && text_ends(frame->function, suffix) ? strlen(suffix) : 0);
	scoped_free char *function = text_format("%.*s", (int)length, frame->function);
	fputs("{\"function\": ", out);
	json_put_text(out, function);
	put_known(out, "module", frame->module);
	put_address(out, frame->address);
	put_known(out, "file", frame->file);
	if (frame->line)
		fprintf(out, ", \"line\": %" PRIu32, frame->line);
	if (frame->inlined)
		fputs(", \"inlined\": true", out);
	for (uint32_t i = 0; i < frame->local_count; i++) {
		const struct snapshot_value *local = &stack->locals.items[frame->first_local + i];
		fputs(i ? ", " : ", \"locals\": {", out);
		json_put_text(out, local->name);
		fputs(": ", out);
		json_put_text(out, local->text);
	}
	fputs(frame->local_count ? "}}" : "}", out);
}

/* It ends the object of its thread or task. */
static void write_stack(const struct snapshot_stack *stack, FILE *out)
{
	fputs(",\n     \"frames\": [", out);
	vec_each (frame, &stack->frames) {
		fputs(frame == stack->frames.items ? "\n      " : ",\n      ", out);
		write_frame(stack, frame, out);
	}
	fputs("]}", out);
}

static void write_wait(const struct snapshot_wait *wait, FILE *out)
{
	fputs(",\n     \"waits_for\": {\"kind\": ", out);
	json_put_text(out, wait->kind);
	put_known(out, "name", wait->name);
	put_address(out, wait->address);
	if (wait->descriptor >= 0)
		fprintf(out, ", \"descriptor\": %d", wait->descriptor);
	if (wait->holder)
		fprintf(out, ", \"holder\": %d", wait->holder);
	put_known(out, "holder_name", wait->holder_name);
	put_known(out, "detail", wait->detail);
	if (wait->timeout_ns != NO_TIMEOUT)
		fprintf(out, ", \"%s\": %" PRId64 ".%09" PRId64,
			wait->until_deadline ? "seconds_left" : "timeout_seconds", wait->timeout_ns / SECOND,
			wait->timeout_ns % SECOND);
	fputc('}', out);
}

static void write_thread(const struct snapshot_thread *thread, FILE *out)
{
	fprintf(out, "\n    {\"tid\": %d", thread->tid);
	put_text(out, "name", thread->name);
	put_known(out, "state", thread->state);
	put_known(out, "syscall", thread->syscall);
	put_known(out, "gil", thread->gil);
	put_known(out, "fatal_signal", thread->fatal_signal);
	if (thread->wait.kind)
		write_wait(&thread->wait, out);
	write_stack(&thread->stack, out);
}

static void write_task_heading(const struct snapshot_task *task, FILE *out)
{
	fprintf(out, "{\"id\": \"%s\"", task->id);
	put_text(out, "name", task->name);
}

static void put_tasks(FILE *out, const char *key, const struct snapshot_process *process, const id_vec *tasks)
{
	if (!tasks->count)
		return;
	fprintf(out, ", \"%s\": [", key);
	vec_each (index, tasks) {
		fputs(index == tasks->items ? "" : ", ", out);
		write_task_heading(&process->tasks.items[*index], out);
		fputc('}', out);
	}
	fputc(']', out);
}

static void write_task(const struct snapshot_process *process, const struct snapshot_task *task, FILE *out)
{
	fputs("\n    ", out);
	write_task_heading(task, out);
	fprintf(out, ", \"kind\": \"%s\"", task->words->kind);
	put_known(out, "state", task->state);
	if (task->tid)
		fprintf(out, ", \"tid\": %d", task->tid);
	if (*task->awaited_type) {
		fprintf(out, ",\n     \"waits_for\": {\"kind\": \"%s\"",
			task->awaits.count ? "task" : "future");
		if (task->awaits.count == 1)
			put_known(out, "name", process->tasks.items[*task->awaits.items].name);
		put_text(out, "type", task->awaited_type);
		put_tasks(out, "tasks", process, &task->awaits);
		fputc('}', out);
	}
	put_tasks(out, "awaited_by", process, &task->awaiters);
	write_stack(&task->stack, out);
}

static void write_process(const struct snapshot_process *process, FILE *out)
{
	fprintf(out, "\n  {\"pid\": %d", process->pid);
	put_text(out, "name", process->name);
	put_text(out, "title", process->title);
	fputs(", \"threads\": [", out);
	int shown = 0;
	vec_each (thread, &process->threads) {
		if (thread->hidden)
			continue;
		fputs(shown++ ? "," : "", out);
		write_thread(thread, out);
	}
	fputs("],\n   \"tasks\": [", out);
	shown = 0;
	vec_each (task, &process->tasks) {
		if (task->hidden)
			continue;
		fputs(shown++ ? "," : "", out);
		write_task(process, task, out);
	}
	fputs("]}", out);
}

void write_snapshot_json(const struct snapshot *snapshot, FILE *out)
{
	fputs("{\"deadlocks\": [", out);
	vec_each (deadlock, &snapshot->deadlocks) {
		fputs(deadlock == snapshot->deadlocks.items ? "[" : ", [", out);
		vec_each (thread, &deadlock->cycle)
			fprintf(out, "%s%d", thread == deadlock->cycle.items ? "" : ", ", (*thread)->tid);
		fputc(']', out);
	}
	fputs("],\n \"notes\": [", out);
	vec_each (note, &snapshot->names.notes) {
		fputs(note == snapshot->names.notes.items ? "" : ", ", out);
		json_put_text(out, profile_text(&snapshot->names, *note));
	}
	fputs("],\n \"processes\": [", out);
	vec_each (process, &snapshot->processes) {
		fputs(process == snapshot->processes.items ? "" : ",", out);
		write_process(process, out);
	}
	fputs("]}\n", out);
}
