#include "runtimes/python/frames.h"

/* From 3.14 a reference on the interpreter's stack has tags in these bits. */
enum { CODE_UNIT_BYTES = 2 };

static uint64_t innermost_frame(struct reader *reader, uint64_t thread_state)
{
	const struct layout *layout = reader->layout;
	if (layout->thread_frame)
		return read_word(reader, thread_state, layout->thread_frame);
	return read_word(reader, read_word(reader, thread_state, layout->thread_cframe),
			 layout->cframe_frame);
}

static int64_t position_of(struct reader *reader, uint64_t frame, uint64_t code)
{
	const struct layout *layout = reader->layout;
	if (!layout->code_instructions)
		return read_int(reader, frame, layout->frame_position);
	uint64_t start = at_offset(code, layout->code_instructions);
	/* In a free-threaded build each thread specialises a copy of the bytecode of its own. */
	uint64_t copy = layout->frame_bytecode_index
				? (uint32_t)read_int(reader, frame, layout->frame_bytecode_index)
				: 0;
	if (copy)
		start = read_word(
			reader,
			read_word(reader, code, layout->code_bytecode_copies) + (1 + copy) * sizeof start, 0);
	return (int64_t)(read_word(reader, frame, layout->frame_position) - start) / CODE_UNIT_BYTES;
}

struct python_frame frame_read(struct reader *reader, uint64_t address)
{
	const struct layout *layout = reader->layout;
	uint64_t code = read_reference(reader, address, layout->frame_code);
	return (struct python_frame){ address, code, position_of(reader, address, code),
				      .in_generator = layout->frame_owner &&
						      read_byte(reader, address, layout->frame_owner) ==
							      layout->owner_generator };
}

/* To pass throw() on, 3.9 and 3.10 link a generator's frame without running it; 3.9 leaves out its caller. */
static bool is_suspended(struct reader *reader, uint64_t frame)
{
	const struct layout *layout = reader->layout;
	if (layout->frame_executing)
		return !read_byte(reader, frame, layout->frame_executing);
	/* The depth is -1 while the frame runs. */
	return layout->frame_generator && read_word(reader, frame, layout->frame_generator) &&
	       read_int(reader, frame, layout->frame_stack_depth) >= 0;
}

/* 3.10 has a C frame for each Python frame, but makes one a moment before the other. */
static void anchor_by_count(struct reader *reader, uint64_t thread_state, uint64_t cframe,
			    python_frames *frames)
{
	/* The root lies in the thread state, and its own link is never initialised. */
	uint64_t state_bytes = (uint64_t)reader->layout->thread_size;
	scoped_vec word_vec anchors = { 0 };
	for (; cframe && cframe - thread_state >= state_bytes && anchors.count <= frames->count;
	     cframe = read_word(reader, cframe, reader->layout->cframe_previous))
		vec_push(&anchors, cframe);
	for (size_t i = frames->count; i-- && anchors.count;)
		if (anchors.count > i || !is_suspended(reader, frames->items[i].address))
			frames->items[i].anchor = anchors.items[--anchors.count];
}

static size_t close_group(python_frames *frames, size_t first, uint64_t anchor)
{
	for (size_t i = first; i < frames->count; i++)
		frames->items[i].anchor = anchor;
	return frames->count;
}

bool frames_walk(struct reader *reader, uint64_t thread_state, python_frames *frames)
{
	const struct layout *layout = reader->layout;
	uint64_t cframe = layout->thread_cframe ? read_word(reader, thread_state, layout->thread_cframe) : 0;
	uint64_t frame = innermost_frame(reader, thread_state), lap_start = 0;
	size_t group = 0;
	frames->count = 0;
	for (size_t step = 1; frame; step++) {
		uint64_t previous;
		/* Brent's test: a cycle must not keep the thread stopped until the limit. */
		if (frame == lap_start || step > PYTHON_FRAME_LIMIT ||
		    !read_field(reader, frame, layout->frame_previous, &previous, sizeof previous))
			return false;
		lap_start = step & (step - 1) ? lap_start : frame;
		int owner = layout->frame_owner ? read_byte(reader, frame, layout->frame_owner) : 0;
		if (layout->owner_entry && owner >= layout->owner_entry) {
			group = close_group(frames, group, frame);
		} else {
			vec_push(frames, frame_read(reader, frame));
		}
		if (layout->frame_is_entry && read_byte(reader, frame, layout->frame_is_entry)) {
			uint64_t outer = read_word(reader, cframe, layout->cframe_previous);
			/* A generator that passes throw() on is linked without being run, and keeps its old
			 * mark. */
			if (read_word(reader, outer, layout->cframe_frame) == previous) {
				group = close_group(frames, group, cframe);
				cframe = outer;
			} else if (owner != layout->owner_generator) {
				return false;
			}
		}
		frame = previous;
	}
	if (layout->version == 310)
		anchor_by_count(reader, thread_state, cframe, frames);
	if (frames->count && is_suspended(reader, vec_last(frames).address))
		return false;
	return layout->version <= 310 || group == frames->count;
}

size_t python_frames_count_calls(int version, const python_frames *frames)
{
	size_t count = 0;
	for (size_t i = 0; i < frames->count; i++)
		count += version <= 310 || !i || frames->items[i].anchor != frames->items[i - 1].anchor;
	return count;
}
