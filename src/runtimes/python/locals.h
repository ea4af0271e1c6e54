/* The variables of a thread's frames, as text. They are read while it is at rest, so the time is limited. */
#pragma once

#include "runtimes/python/stacks.h"
#include "runtimes/python/types.h"

enum { LOCALS_FRAME_LIMIT = 256 };

/* In the place of a value for which there was no time. */
#define LOCAL_NOT_READ "<not read>"

struct python_local {
	uint64_t frame;    /* its address */
	char *name, *text; /* not yet cleaned */
};

/* Those of the innermost frame first. */
typedef VEC(struct python_local) python_locals;

/* Replaces the list. Call it straight after python_stack_take. */
void python_locals_take(struct python_subject subject, const struct python_stack *stack,
			python_locals *locals);

/* The same for any frames, through the reader that `types` has. */
void python_locals_read(struct python_subject subject, struct types *types, const python_frames *frames,
			python_locals *locals);

/* Replaces `to`. */
void python_locals_copy(python_locals *to, const python_locals *from);
void python_locals_deinit(python_locals *locals);
