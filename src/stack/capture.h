/*
 * One thread's stack at one instant, in two steps. Copying is quick, and is done while the thread is at rest.
 * Unwinding, and joining the Python frames to the native ones, are done after it has gone on.
 */
#pragma once

#include "runtimes/python/locals.h"
#include "stack/walker.h"

enum register_source {
	REGISTERS_FROM_PROC,  /* only those that /proc shows of a thread inside a system call */
	REGISTERS_OF_RUNNING, /* all that unwinding needs */
	REGISTERS_OF_BLOCKED, /* the same, and worth keeping: the thread is likely to wait here again */
};

/* The caller sets the first three fields. The buffers are reused from one copy to the next. */
struct stack_capture {
	struct stack_thread *thread;
	struct registers registers;
	enum register_source source;
	uint64_t thread_pointer; /* or 0 */
	bool waits;
	struct system_call call; /* that it waits in */
	struct stack_copy stack;
	struct python_stack python;
	python_locals locals;
	kernel_stack kernel; /* filled by the caller, or empty */
};

/* What would give a better stack than the one that was found. */
enum capture_advice { CAPTURE_IS_BEST, CAPTURE_TAKE_AGAIN, CAPTURE_NEEDS_REGISTERS };

/* `thread_pointer` is 0 if it is not known. `call` is the one that the thread waits in, or NULL. */
void stack_capture_copy(struct stack_capture *capture, uint64_t thread_pointer,
			const struct system_call *call);

/* Leaves the stack in the walker's `raw`. */
enum capture_advice stack_capture_unwind(struct stack_capture *capture);

/*
 * The same for a stack that the kernel copied some time ago, from the stack pointer up. Its Python frames are
 * gone by now, so it gets none. `returns` are those that the kernel found by frame pointers, or NULL.
 */
void stack_capture_unwind_bytes(struct stack_capture *capture, const uint8_t *bytes, size_t size,
				const uint64_t *returns, size_t return_count);

void stack_capture_deinit(struct stack_capture *capture);
