#include "snapshot/locals.h"

#include "runtimes/python/line_table.h"

/* The stack that is shown may be from another instant than the values, as when a perf event gave it. */
static bool is_same_place(struct profile *names, const struct frame *named, const struct python_frame *frame)
{
	const struct code *code = frame->code;
	struct function function = *profile_function(names, named->function);
	return function.start_line == (uint32_t)MAX(code->first_line, 0) &&
	       function.file == profile_add_text(names, code->file) &&
	       named->line == (uint32_t)line_at(code->version, code->lines, code->lines_size,
						code->first_line, frame->position);
}

void snapshot_set_locals(struct snapshot *snapshot, struct snapshot_stack *stack, struct id_list shown,
			 const python_frames *frames, const python_locals *locals)
{
	size_t matched = 0;
	for (size_t i = 0;
	     locals->count && i < shown.count && matched < MIN(frames->count, LOCALS_FRAME_LIMIT); i++) {
		struct frame named = *profile_frame(&snapshot->names, shown.items[shown.count - 1 - i]);
		if (!frame_is_python(&snapshot->names, &named) || frame_is_cython(&snapshot->names, &named))
			continue;
		const struct python_frame *frame = &frames->items[matched++];
		if (!is_same_place(&snapshot->names, &named, frame))
			return;
		struct snapshot_frame *to = &stack->frames.items[i];
		to->first_local = (uint32_t)stack->locals.count;
		vec_each (local, locals)
			if (local->frame == frame->address)
				vec_push(&stack->locals,
					 (struct snapshot_value){ snapshot_text(snapshot, local->name),
								  snapshot_text(snapshot, local->text) });
		to->local_count = (uint32_t)stack->locals.count - to->first_local;
	}
}
