/* A thread's chain of Python frames. One walker serves every version. */
#pragma once

#include "runtimes/python/codes.h"

enum { PYTHON_FRAME_LIMIT = 1 << 17 };

struct python_frame {
	uint64_t address, code_address;
	int64_t position; /* in the bytecode */
	/* From 3.10, an address in the native frame that runs this one. */
	uint64_t anchor;
	bool in_generator;
	bool unchecked; /* `code` is taken on trust until the thread has resumed */
	const struct code *code;
};

/* Innermost first. */
typedef VEC(struct python_frame) python_frames;

/* Its address, its code's, and its position. */
struct python_frame frame_read(struct reader *reader, uint64_t address);

/* False if the chain is broken, as it is for a few instructions whenever a frame is linked in or out. */
must_check bool frames_walk(struct reader *reader, uint64_t thread_state, python_frames *frames);

/* How many calls of the eval function run these frames. */
size_t python_frames_count_calls(int version, const python_frames *frames);

/* It is being set up, or is the interpreter's own shim around __init__: Python would not show it. */
static inline bool frame_is_incomplete(const struct python_frame *frame)
{
	return frame->code->version >= 311 && !frame->in_generator &&
	       frame->position < frame->code->first_traceable;
}
