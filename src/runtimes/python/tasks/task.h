/* One asyncio task, Tornado coroutine or greenlet, as it was at one instant. */
#pragma once

#include "runtimes/python/locals.h"

enum { TASK_FRAME_LIMIT = 10000 };

enum python_task_kind { PYTHON_TASK_ASYNCIO, PYTHON_TASK_TORNADO, PYTHON_TASK_GREENLET };

enum python_task_state {
	PYTHON_TASK_RUNNING,
	PYTHON_TASK_READY,
	PYTHON_TASK_AWAITING,
	PYTHON_TASK_SUSPENDED
};

/* A task that waits for another, perhaps by way of other futures. */
struct awaiter {
	uint64_t task, awaited;
};

typedef VEC(struct awaiter) awaiter_vec;

/* Start it zeroed. One serves for many readings. */
struct python_task {
	enum python_task_kind kind;
	enum python_task_state state;
	uint64_t address;
	uint64_t future;          /* the one that it completes; an asyncio task is its own */
	uint64_t awaited;         /* the future that it waits for, or 0 */
	const char *awaited_type; /* or NULL */
	uint64_t root_frame;      /* 0 if its coroutine is not Python's */
	python_frames frames;     /* they end at the first that is running, which has no line */
	byte_vec name;            /* with a NUL; empty if it has none */
	awaiter_vec awaiters;
	/* Those of its first awaiter, then of that one's, and so on. */
	python_frames awaiter_frames;
	bool awaiters_omitted;
	python_locals locals;
};

enum task_reading {
	TASK_READ,
	TASK_ABSENT, /* it has ended, has not begun, or is no task */
	TASK_BROKEN,
	TASK_UNKNOWN_LAYOUT,
};

/* Empties it for the next reading. */
void python_task_begin(struct python_task *task, enum python_task_kind kind, uint64_t address);
void python_task_deinit(struct python_task *task);
