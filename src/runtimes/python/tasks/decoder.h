/* Telling what part an object plays in an event loop. All the readers of tasks go through this. */
#pragma once

#include "runtimes/python/stacks.h"
#include "runtimes/python/types.h"

enum role {
	ROLE_NONE, /* there is no live object */
	ROLE_OTHER,
	ROLE_UNKNOWN_LAYOUT, /* a task or a future in C, of a size that no known release has */
	ROLE_C_TASK,
	ROLE_C_FUTURE,
	ROLE_PYTHON_TASK,
	ROLE_PYTHON_FUTURE,
	ROLE_TORNADO_FUTURE, /* Tornado 4's own */
	ROLE_TORNADO_RUNNER,
	ROLE_TASK_GROUP,
	ROLE_GREENLET,
	ROLE_GENERATOR, /* also a coroutine or an asynchronous generator */
	ROLE_CYTHON_COROUTINE,
	ROLE_FUTURE_ITERATOR,
	ROLE_WRAPPER, /* of one coroutine or task, to which it passes all calls */
	ROLE_WEAK_REFERENCE,
	ROLE_FUNCTION,
	ROLE_METHOD,
	ROLE_BUILTIN,
	ROLE_PARTIAL,
};

struct object_class {
	enum role role;
	const char *name;
	uint64_t base;       /* the type that gave it its role */
	const char *wrapped; /* the attribute that a wrapper has it in; NULL for its first field */
	/* Offsets in a future or a task in C, or in Cython's coroutine. */
	int state, first_callback, callbacks, waiter, coroutine, task_name, awaited, code;
};

struct task_decoder {
	struct python_subject subject; /* its thread is NULL unless one is stopped */
	const struct layout *layout;
	struct reader *plain;   /* for what does not change: types, code, the names of attributes */
	struct reader *watched; /* for the links between objects; see watch.h */
	uint64_t walk;          /* see code_identify */
	struct types types;
	struct table classes;
};

void decoder_init(struct task_decoder *decoder, struct reader *reader);
void decoder_deinit(struct task_decoder *decoder);

void decoder_read_through(struct task_decoder *decoder, struct reader *plain, struct reader *watched);

/* Never NULL. */
const struct object_class *class_of(struct task_decoder *decoder, uint64_t object);

/* The value of an instance's attribute or slot, or 0. */
uint64_t field_of(struct task_decoder *decoder, uint64_t object, const char *name);

/* What a ROLE_WRAPPER wraps. */
uint64_t wrapped_by(struct task_decoder *decoder, uint64_t object);

/* NULL if there is no code object at that address. */
const struct code *code_of(struct task_decoder *decoder, uint64_t address);

/* An object's fields begin after its header, where the length of a sequence is. */
static inline int field_at(const struct layout *layout, int index)
{
	return layout->object_length + index * (int)sizeof(uint64_t);
}

/* Is it this dotted name, or the copy of it in another package, as in salt.ext.tornado.gen? */
bool is_dotted_name(const char *name, const char *wanted);
