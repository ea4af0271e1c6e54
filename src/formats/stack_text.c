#include "formats/stack_text.h"

enum { NAME_WIDTH_LIMIT = 48 };

static bool is_same_frame(const struct snapshot_frame *a, const struct snapshot_frame *b)
{
	return a->function == b->function && a->module == b->module && a->file == b->file &&
	       a->line == b->line && a->inlined == b->inlined && !a->local_count && !b->local_count;
}

void write_stack_text(const struct snapshot_stack *stack, FILE *out)
{
	int width = 0;
	vec_each (frame, &stack->frames)
		width = MAX(width, (int)strnlen(frame->function, NAME_WIDTH_LIMIT));
	for (size_t at = 0, repeats; at < stack->frames.count; at += repeats) {
		const struct snapshot_frame *frame = &stack->frames.items[at];
		for (repeats = 1;
		     at + repeats < stack->frames.count && is_same_frame(frame, frame + repeats);)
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
		for (uint32_t i = frame->first_local; i < frame->first_local + frame->local_count; i++)
			fprintf(out, "        %s = %s\n", stack->locals.items[i].name,
				stack->locals.items[i].text);
	}
}

void append_stack_key(const struct snapshot_stack *stack, word_vec *key)
{
	vec_each (frame, &stack->frames) {
		vec_push(key, (uintptr_t)frame->function);
		vec_push(key, (uintptr_t)frame->module);
		vec_push(key, (uintptr_t)frame->file);
		vec_push(key, (uint64_t)frame->line << 32 | frame->local_count << 1 | frame->inlined);
	}
	vec_each (local, &stack->locals)
		vec_push(key, (uintptr_t)local->text);
}
