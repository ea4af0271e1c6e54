#include "snapshot/snapshot.h"

#include "base/text.h"

void snapshot_init(struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){ .command = "" };
	profile_init(&snapshot->names);
}

static void stack_deinit(struct snapshot_stack *stack)
{
	vec_deinit(&stack->frames);
	vec_deinit(&stack->locals);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	vec_each (process, &snapshot->processes) {
		vec_each (thread, &process->threads)
			stack_deinit(&thread->stack);
		vec_each (task, &process->tasks) {
			stack_deinit(&task->stack);
			vec_deinit(&task->awaits);
			vec_deinit(&task->awaiters);
		}
		vec_deinit(&process->tasks);
		vec_deinit(&process->threads);
	}
	vec_deinit(&snapshot->processes);
	vec_each (deadlock, &snapshot->deadlocks)
		vec_deinit(&deadlock->cycle);
	vec_deinit(&snapshot->deadlocks);
	profile_deinit(&snapshot->names);
}

const char *snapshot_text(struct snapshot *snapshot, const char *text)
{
	return profile_text(&snapshot->names, profile_add_text(&snapshot->names, text));
}

struct snapshot_thread *snapshot_add_thread(struct snapshot *snapshot, pid_t pid, const char *process_name,
					    pid_t tid, const char *name)
{
	if (!snapshot->processes.count || vec_last(&snapshot->processes).pid != pid)
		vec_push(&snapshot->processes,
			 (struct snapshot_process){ .pid = pid,
						    .name = snapshot_text(snapshot, process_name),
						    .title = snapshot_text(snapshot, "") });
	struct snapshot_process *process = &vec_last(&snapshot->processes);
	const char *unknown = snapshot_text(snapshot, "");
	vec_push(&process->threads,
		 (struct snapshot_thread){ tid, snapshot_text(snapshot, name), unknown, unknown,
					   .gil = unknown, .fatal_signal = unknown });
	return &vec_last(&process->threads);
}

/* Code with no symbol is named after its module and its function's start, or "[generated code]". */
static uint64_t exact_address(const struct profile *names, const struct frame *frame)
{
	const char *name = profile_text(names, profile_function(names, frame->function)->name);
	return strstr(name, "+0x") || *name == '[' ? frame->address : 0;
}

void snapshot_set_frames(struct snapshot *snapshot, struct snapshot_stack *to, struct id_list stack)
{
	const struct profile *names = &snapshot->names;
	to->frames.count = 0;
	for (size_t i = stack.count; i--;) {
		struct frame frame = *profile_frame(names, stack.items[i]);
		struct function function = *profile_function(names, frame.function);
		const char *path = frame_is_python(names, &frame)
					   ? ""
					   : profile_text(names, profile_mapping(names, frame.mapping)->path);
		vec_push(&to->frames, (struct snapshot_frame){ profile_text(names, function.name),
							       snapshot_text(snapshot, path_base(path)),
							       profile_text(names, function.file),
							       exact_address(names, &frame), frame.line,
							       .inlined = frame.inlined });
	}
}
