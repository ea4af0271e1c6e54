/* A stack before naming: words, outermost first, each a code address, a Python place, a kernel function or a
 * marker. */
#pragma once

#include "runtimes/python/codes.h"
#include "space/module.h"

/* In the place of a module id. */
enum {
	RAW_MARKER = MODULE_LIMIT,
	RAW_PYTHON,
	RAW_KERNEL,
	RAW_GROUP, /* a root, such as [goroutines]; it has a text that lasts, without the brackets */
	RAW_TEXT,  /* only after MARKER_WAITS_FOR, as the next is */
	RAW_ADDRESS,
	RAW_SAVED /* a frame of a module that is gone; see stack_symbolizer_save */
};

enum marker {
	MARKER_TRUNCATED,
	MARKER_OMITTED,
	MARKER_UNSAMPLED,
	MARKER_KERNEL_WORKER,
	MARKER_32_BIT,
	MARKER_UNPLACED,
	MARKER_UNPLACED_WITHOUT_ROOT,
	MARKER_SYSTEM_TIME,
	MARKER_ENDED_CHILDREN,
	MARKER_COLLECTION,
	MARKER_GREENLET_SWITCH,
	MARKER_WAITS_FOR, /* no frame: the one word after it, the stack's last, is a file or a lock */
};

static inline code_address raw_marker(enum marker marker)
{
	return code_address_of(RAW_MARKER, marker);
}

static inline code_address raw_python(const struct python_place *place)
{
	return code_address_of(RAW_PYTHON, (uintptr_t)place);
}

static inline const struct python_place *raw_python_place(code_address raw)
{
	return (const struct python_place *)(uintptr_t)code_offset(raw);
}

/* The name must last until the stack has been symbolized. */
static inline code_address raw_kernel(const char *name)
{
	return code_address_of(RAW_KERNEL, (uintptr_t)name);
}

static inline const char *raw_text(code_address raw)
{
	return (const char *)(uintptr_t)code_offset(raw);
}

/* Interns a copy of a raw stack whose Python places are in `store`. */
uint32_t raw_stack_copy(struct table *stacks, struct code_store *store, const code_address *raw,
			size_t bytes);
