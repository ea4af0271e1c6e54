/* A frame's arguments, locals, cells and free variables. */
#pragma once

#include "runtimes/python/frames.h"

struct frame_variable {
	uint64_t name, value; /* two objects */
};

typedef VEC(struct frame_variable) frame_variables;

/* Replaces the list with the variables that are bound, arguments first. A cell stands for what it holds. */
void frame_list_variables(struct reader *reader, const struct python_frame *frame,
			  frame_variables *variables);
