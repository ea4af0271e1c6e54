/* Sampling Python stacks: as little as possible while the thread is stopped, and the rest after. */
#pragma once

#include "runtimes/python/builds.h"
#include "runtimes/python/page_cache.h"
#include "runtimes/python/states.h"
#include "runtimes/python/threads.h"

/* For a whole capture. Its code store must outlive the naming of frames. */
struct pythons {
	struct builds builds;
	struct code_store store;
	struct page_cache cache;
	uint64_t walks;
	int64_t locals_ns; /* spent on reading variables */
};

struct python_process {
	struct reader interpreter; /* its build is NULL if the process runs no Python */
	uint64_t space_version;    /* of the address space when it was found */
	uint64_t generation;       /* goes up when the interpreter is another */
	struct table slots;        /* an address -> struct code_slot */
	struct table handles, names;
	int64_t handles_ns, names_due_ns;
	code_address greenlet_start; /* see stack/greenlet_root.h; 0 until it is known */
};

struct python_thread {
	uint64_t generation;
	uint64_t handle; /* its pthread_t, or 0 if that is not known yet */
	struct thread_states states;
	uint64_t state;    /* the innermost of them, at the last sample */
	int searches_left; /* it goes in and out of sub-interpreters, so each sample seeks its states */
	pid_t inner_id;
	bool search;     /* for its state, at the next sample */
	bool was_broken; /* its last stack */
	page_plan frame_pages, code_pages, task_pages;
	char name[NAME_BYTES];
};

struct python_stack {
	python_frames frames;
	bool broken, searched, between_greenlets;
	bool may_collect; /* some thread of its interpreter is collecting garbage */
	enum gil gil;
	/* If they are asked for: the frames of the tasks that await the one whose outermost frame is
	 * `task_frame`. */
	python_frames awaiters;
	uint64_t task_frame;
	bool awaiters_omitted;
};

/* One thread of one process. */
struct python_subject {
	struct pythons *pythons;
	struct python_process *process;
	struct python_thread *thread;
	const struct space *space;
	pid_t tid;
};

void pythons_init(struct pythons *pythons);
void pythons_deinit(struct pythons *pythons);
void python_process_init(struct python_process *process);
void python_process_deinit(struct python_process *process);
void python_thread_deinit(struct python_thread *thread);

struct code_slot *python_process_code_slot(struct python_process *process, uint64_t address);

/* Call when the code store has been replaced. */
void python_process_forget_code(struct python_process *process);

/* Call after the modules have been refreshed. True if the interpreter is a new one. */
bool python_process_update(struct pythons *pythons, struct python_process *process,
			   const struct space *space);

/*
 * Reads a span of the native stack and the pages of the frames in one system call. python_stack_take must
 * follow. Returns what it read of the span, which may be nothing.
 */
struct copied_part python_stack_fetch_with(struct python_subject subject, struct span native);

/* While the thread is at rest. Its handle may be 0. `call` is the one that it is blocked in, or NULL. */
void python_stack_take(struct python_subject subject, struct resting_thread resting,
		       const struct system_call *call, struct python_stack *stack);

/*
 * After it has resumed, with the number of eval calls that its native stack was found to have, and whether
 * those are all. True if it has entered or left a sub-interpreter, so that another sample would do better.
 */
bool python_stack_check_states(struct python_subject subject, struct resting_thread resting,
			       size_t eval_calls, bool are_all, struct python_stack *stack);

/* Then checks the code that was taken on trust, and drops the frames that Python hides. */
void python_stack_confirm(struct python_subject subject, struct python_stack *stack);

/* Reads the names of threads again if that is due. */
void python_thread_refresh_name(struct python_subject subject);
