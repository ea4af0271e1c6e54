/* The tasks of one process: units of work that a runtime schedules, and that mostly have no thread. */
#pragma once

#include "runtimes/python/locals.h"
#include "stack/raw_stack.h"

enum task_kind { TASK_ASYNCIO, TASK_TORNADO, TASK_GREENLET, TASK_GOROUTINE };

/* Its texts are literals, or come from task_list_text. NULL is for one that is not known. */
struct task {
	enum task_kind kind;
	uint64_t id; /* a goroutine's number, or an object's address */
	const char *name;
	const char *state; /* one of a few, since profiles have a row for each: "ready", "chan receive" */
	uint32_t stack;    /* from task_list_stack; it may be empty. See also the walker's reads_awaiters. */
	/* Its stack is a thread's just now, so a profile has its time there and must not count it again. */
	bool on_thread;
	pid_t inner_tid; /* of that thread, in the target's PID namespace; or 0 */

	/* The rest is Python's. */
	const char *awaited_type; /* of the future that it waits for */
	id_vec awaiters;          /* the tasks that wait for it, by their places in the list */
	uint64_t root_frame;      /* of a task on a thread: the address of its outermost frame */
	python_frames frames;     /* only if there are locals */
	python_locals locals;
};

/* Start it zeroed. */
struct task_list {
	VEC(struct task) tasks;
	struct table stacks; /* raw ones; see raw_stack.h */
	struct table texts, notes;
	size_t torn; /* tasks that are left out, because they changed while they were read */
};

/* Leaves it empty and usable. */
void task_list_deinit(struct task_list *list);

const char *task_list_text(struct task_list *list, const char *text);
uint32_t task_list_stack(struct task_list *list, const code_address *raw, size_t count);

/* Says what is missing, and why. */
void task_list_note(struct task_list *list, const char *note);

struct task_words {
	const char *kind, *one, *several; /* "asyncio", "asyncio task", "asyncio tasks" */
};

const struct task_words *task_words(enum task_kind kind);
