/* What a code address is called in the source. */
#pragma once

#include "base/vec.h"

struct source_frame {
	char *name;
	const char *file; /* where the function is defined; NULL if unknown */
	int start_line, line;
	bool is_cython; /* what the C functions before it were compiled from */
};

/* The function that holds the address, then those inlined into it, innermost last. */
typedef VEC(struct source_frame) source_frames;

static inline void source_frames_deinit(source_frames *frames)
{
	vec_each (frame, frames)
		free(frame->name);
	vec_deinit(frames);
}
