/* Where C code may keep references to objects: static data, and interpreter and thread state. */
#pragma once

#include "census/python/state.h"

/* `file` is NULL for the interpreter's own. */
void visit_native_roots(struct census *census,
			void (*visit)(void *context, struct span span, const char *file), void *context);
