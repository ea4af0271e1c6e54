#include "runtimes/python/slots.h"

enum { WORD = sizeof(uint64_t), SLOT_LIMIT = 1 << 16 };

static uint64_t slot_bytes(int64_t count)
{
	return count < 0 || count > SLOT_LIMIT ? 0 : (uint64_t)count * WORD;
}

struct frame_slots frame_slots_of(struct reader *reader, uint64_t frame)
{
	const struct layout *layout = reader->layout;
	uint64_t code = read_reference(reader, frame, layout->frame_code);
	uint64_t start = at_offset(frame, layout->frame_locals);
	uint64_t stack =
		start +
		slot_bytes(layout->frame_stack
				   ? (int64_t)(read_word(reader, frame, layout->frame_stack) - start) / WORD
				   : read_int(reader, code, layout->code_local_count));
	uint64_t end = stack + slot_bytes(read_int(reader, code, layout->code_stack_size));
	/* 3.10 counts the depth from the stack's start, and later versions from the first variable. */
	uint64_t top = layout->frame_stack_end
			       ? read_word(reader, frame, layout->frame_stack_end)
			       : (layout->frame_stack ? stack : start) +
					 slot_bytes(read_int(reader, frame, layout->frame_stack_depth));
	return (struct frame_slots){ start, end, top > stack && top <= end ? top : stack };
}
