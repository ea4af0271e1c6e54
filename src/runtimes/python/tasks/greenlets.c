#include "runtimes/python/tasks/greenlets.h"

#include "base/text.h"
#include "runtimes/python/str.h"

enum { WORD = sizeof(uint64_t) };

/* The part of its thread's stack that a greenlet uses. The lower end of it is copied aside while others run.
 */
struct saved_stack {
	uint64_t start, stop, copy, saved_bytes;
};

struct greenlet {
	uint64_t stack,
		top_frame; /* the addresses of a struct saved_stack, and of a pointer to a frame object */
};

bool greenlet_version_is_known(const char *version)
{
	return text_starts(version, "0.4.") || text_starts(version, "1.") || text_starts(version, "2.") ||
	       text_starts(version, "3.");
}

/* Memory that only looks like a greenlet has no state that points back to it. */
static bool points_back(struct reader *reader, uint64_t state, uint64_t greenlet)
{
	enum { STATE_WORDS = 48 };
	for (int i = 0; i < STATE_WORDS; i++)
		if (read_word(reader, state, i * WORD) == greenlet)
			return true;
	return false;
}

/*
 * Up to 1.1 the object has the fields itself. From 2.0 its third field points to a C++ object, which has: a
 * vtable, from 3.1 the greenlet, the exception being handled, two arguments, the stack and a link, from
 * Python 3.7 a context, and the frame.
 */
static bool locate(struct task_decoder *decoder, uint64_t address, struct greenlet *greenlet)
{
	const struct layout *layout = decoder->layout;
	struct reader *plain = decoder->plain;
	if (read_int(plain, class_of(decoder, address)->base, layout->type_weak_list_offset) !=
	    field_at(layout, 0)) {
		*greenlet = (struct greenlet){ at_offset(address, field_at(layout, 0)),
					       at_offset(address, field_at(layout, 7)) };
		uint64_t frame = read_word(plain, greenlet->top_frame, 0);
		return type_of(plain, frame) == plain->symbols[SYMBOL_FRAME_TYPE];
	}
	uint64_t state = read_word(decoder->watched, address, field_at(layout, 2));
	int exception_words = layout->version >= 307 && layout->version <= 310 ? 5 : 3;
	greenlet->stack = at_offset(
		state, (1 + (read_word(plain, state, WORD) == address) + exception_words + 2) * WORD);
	greenlet->top_frame = at_offset(greenlet->stack, (5 + (layout->version >= 307)) * WORD);
	return points_back(plain, state, address);
}

/* From 3.12 the chain passes through the interpreter's own frames, which are on the C stack. */
static uint64_t where_saved(const struct saved_stack *stack, uint64_t address)
{
	return address - stack->start < stack->saved_bytes ? stack->copy + (address - stack->start) : address;
}

static bool walk(struct task_decoder *decoder, const struct saved_stack *stack, uint64_t next,
		 python_frames *frames)
{
	const struct layout *layout = decoder->layout;
	struct reader *watched = decoder->watched;
	for (int steps = 0; next; steps++) {
		uint64_t address = where_saved(stack, next);
		if (steps == TASK_FRAME_LIMIT ||
		    !watched->read(watched, at_offset(address, layout->frame_previous), &next, sizeof next))
			return false;
		if (layout->owner_entry &&
		    read_byte(watched, address, layout->frame_owner) >= layout->owner_entry)
			continue;
		struct python_frame frame = frame_read(watched, address);
		if (!(frame.code = code_of(decoder, frame.code_address)))
			return false;
		if (!frame_is_incomplete(&frame))
			vec_push(frames, frame);
	}
	return true;
}

enum task_reading greenlet_read(struct task_decoder *decoder, uint64_t address, struct python_task *task)
{
	const struct layout *layout = decoder->layout;
	struct reader *watched = decoder->watched;
	struct greenlet greenlet;
	struct saved_stack stack;
	python_task_begin(task, PYTHON_TASK_GREENLET, address);
	task->state = PYTHON_TASK_SUSPENDED;
	if (!locate(decoder, address, &greenlet) ||
	    !watched->read(watched, greenlet.stack, &stack, sizeof stack))
		return TASK_ABSENT;
	uint64_t frame = read_word(watched, greenlet.top_frame, 0);
	if (!stack.start || (!frame && !stack.saved_bytes))
		return TASK_ABSENT;
	if (stack.stop < stack.start || stack.saved_bytes > stack.stop - stack.start ||
	    (frame && type_of(watched, frame) != watched->symbols[SYMBOL_FRAME_TYPE]))
		return TASK_UNKNOWN_LAYOUT;
	if (layout->frame_object_frame)
		frame = read_word(watched, frame, layout->frame_object_frame);
	return walk(decoder, &stack, frame, &task->frames) ? TASK_READ : TASK_BROKEN;
}

void greenlet_read_name(struct task_decoder *decoder, struct python_task *task)
{
	if (!string_append(decoder->watched, field_of(decoder, task->address, "name"), &task->name))
		task->name.count = 0;
}
