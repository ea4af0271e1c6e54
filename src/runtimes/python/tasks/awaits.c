#include "runtimes/python/tasks/awaits.h"

#include "runtimes/python/str.h"

enum { WORD = sizeof(uint64_t), CODE_UNIT_BYTES = 2 };

enum generator_state { GENERATOR_SUSPENDED, GENERATOR_RUNNING, GENERATOR_FINISHED };

static uint64_t frame_of(struct reader *reader, uint64_t generator)
{
	const struct layout *layout = reader->layout;
	return layout->generator_frame ? at_offset(generator, layout->generator_frame)
				       : read_word(reader, generator, layout->generator_frame_object);
}

/* The address after the last value on a suspended frame's stack; 0 for a running frame up to 3.10. */
static uint64_t stack_end(struct reader *reader, uint64_t frame)
{
	const struct layout *layout = reader->layout;
	if (layout->frame_stack_end)
		return read_word(reader, frame, layout->frame_stack_end);
	int32_t depth = read_int(reader, frame, layout->frame_stack_depth);
	uint64_t start = layout->frame_stack ? read_word(reader, frame, layout->frame_stack)
					     : at_offset(frame, layout->frame_locals);
	return depth < 0 ? 0 : start + (uint64_t)depth * WORD;
}

static int state_number(struct reader *reader, uint64_t generator)
{
	return (int8_t)read_byte(reader, generator, reader->layout->generator_state);
}

static enum generator_state state_of(struct reader *reader, uint64_t generator, uint64_t frame)
{
	const struct layout *layout = reader->layout;
	if (!layout->generator_frame)
		return !frame                     ? GENERATOR_FINISHED
		       : stack_end(reader, frame) ? GENERATOR_SUSPENDED
						  : GENERATOR_RUNNING;
	int state = state_number(reader, generator);
	return state < layout->state_executing    ? GENERATOR_SUSPENDED
	       : state == layout->state_executing ? GENERATOR_RUNNING
						  : GENERATOR_FINISHED;
}

/* Is it at an await or a `yield from`? At a plain yield, the top of its stack may be a loop's iterator. */
static bool delegates(struct task_decoder *decoder, uint64_t generator, const struct python_frame *frame)
{
	enum { YIELD_FROM = 72, RESUME_AFTER_YIELD_FROM = 2 };
	const struct layout *layout = decoder->layout;
	if (layout->version >= 313)
		return state_number(decoder->plain, generator) > layout->state_created + 1;
	uint64_t next =
		(uint64_t)frame->position * (layout->version >= 310 ? CODE_UNIT_BYTES : 1) + CODE_UNIT_BYTES;
	if (layout->version >= 311)
		return state_number(decoder->plain, generator) != layout->state_created &&
		       read_byte(decoder->plain, frame->code_address + next, layout->code_instructions + 1) >=
			       RESUME_AFTER_YIELD_FROM;
	uint64_t bytecode = read_word(decoder->plain, frame->code_address, layout->code_bytecode);
	return layout->version > 207 && frame->position >= 0 &&
	       read_byte(decoder->plain, bytecode + next, layout->bytes_data) == YIELD_FROM;
}

/* From 3.15 an index or a null lies above it, as above a loop's iterator. */
static uint64_t delegate_of(struct reader *reader, uint64_t frame)
{
	return read_reference(reader, stack_end(reader, frame),
			      reader->layout->version >= 315 ? -2 * WORD : -WORD);
}

static bool add_named_frame(struct task_decoder *decoder, const char *name, const char *file,
			    python_frames *frames)
{
	const struct code *code = code_store_named(&decoder->subject.pythons->store, name, file);
	if (code)
		vec_push(frames, (struct python_frame){ .code = code });
	return code;
}

/* Its qualified name and its module's lie just before its code, which older Cythons may leave out. */
static bool add_cython_frame(struct task_decoder *decoder, uint64_t coroutine, int code_at,
			     python_frames *frames)
{
	scoped_vec byte_vec name = { 0 };
	scoped_vec byte_vec module = { 0 };
	struct reader *watched = decoder->watched;
	const struct code *code = code_of(decoder, read_word(watched, coroutine, code_at));
	return string_append(decoder->plain, read_word(watched, coroutine, code_at - 2 * WORD), &name) &&
	       (code ||
		string_append(decoder->plain, read_word(watched, coroutine, code_at - WORD), &module)) &&
	       add_named_frame(decoder, (char *)name.items, code ? code->file : (char *)module.items, frames);
}

/* Replaces `link` by what it awaits, or by 0. */
static enum await_chain follow_generator(struct task_decoder *decoder, uint64_t *link,
					 struct python_task *task)
{
	uint64_t generator = *link, address = frame_of(decoder->watched, generator);
	enum generator_state state = state_of(decoder->watched, generator, address);
	*link = 0;
	if (state == GENERATOR_FINISHED)
		return AWAITS_SUSPENDED;
	if (!task->root_frame)
		task->root_frame = address;
	if (state == GENERATOR_RUNNING) {
		const struct code *code = code_of(
			decoder, read_reference(decoder->watched, address, decoder->layout->frame_code));
		return code && add_named_frame(decoder, code->name, code->file, &task->frames)
			       ? AWAITS_RUNNING
			       : AWAITS_BROKEN;
	}
	struct python_frame frame = frame_read(decoder->watched, address);
	if (!(frame.code = code_of(decoder, frame.code_address)))
		return AWAITS_BROKEN;
	vec_push(&task->frames, frame);
	if (delegates(decoder, generator, &frame) && !(*link = delegate_of(decoder->watched, address)))
		return AWAITS_BROKEN;
	return AWAITS_SUSPENDED;
}

static enum await_chain follow(struct task_decoder *decoder, uint64_t *link, struct python_task *task)
{
	uint64_t object = *link, future;
	const struct object_class *class = class_of(decoder, object);
	bool sound;
	*link = 0;
	switch (class->role) {
	case ROLE_NONE:
		return AWAITS_BROKEN;
	case ROLE_GENERATOR:
		*link = object;
		return follow_generator(decoder, link, task);
	case ROLE_WRAPPER:
		*link = wrapped_by(decoder, object);
		sound = *link != 0;
		break;
	case ROLE_CYTHON_COROUTINE:
		*link = read_word(decoder->watched, object, class->awaited);
		sound = add_cython_frame(decoder, object, class->code, &task->frames);
		break;
	case ROLE_FUTURE_ITERATOR:
		future = read_word(decoder->watched, object, field_at(decoder->layout, 0));
		sound = !future || !task->awaited || future == task->awaited;
		break;
	default:
		/* What it passes the await on to cannot be known. */
		sound = add_named_frame(decoder, class->name, "<awaitable>", &task->frames);
	}
	return sound ? AWAITS_SUSPENDED : AWAITS_BROKEN;
}

enum await_chain awaits_follow(struct task_decoder *decoder, uint64_t coroutine, struct python_task *task)
{
	enum await_chain chain = coroutine ? AWAITS_SUSPENDED : AWAITS_BROKEN;
	for (uint64_t link = coroutine, steps = 0; link && chain == AWAITS_SUSPENDED; steps++)
		chain = steps < TASK_FRAME_LIMIT ? follow(decoder, &link, task) : AWAITS_BROKEN;
	python_frames *frames = &task->frames;
	for (size_t i = 0; i < frames->count / 2; i++) {
		struct python_frame outer = frames->items[i];
		frames->items[i] = frames->items[frames->count - 1 - i];
		frames->items[frames->count - 1 - i] = outer;
	}
	return chain;
}
