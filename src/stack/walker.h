/* What stack captures need to know of the target, kept for the whole run, for each process and for each
 * thread. */
#pragma once

#include "proc/kernel_stack.h"
#include "runtimes/go/process.h"
#include "runtimes/python/tasks/event_loops.h"
#include "stack/copy_plan.h"

/* One for all processes, so that a library which they share is studied once. One thread uses it at a time. */
struct stack_walker {
	struct modules *modules;
	struct unwind_cache cache;
	struct pythons pythons;
	struct kernel_names kernel;
	struct table locks, files; /* that threads have waited for; see wait_object.h */
	bool reads_locals;         /* of Python frames, which lengthens the pause */
	bool reads_awaiters;       /* puts each Python task's frames under those of the tasks that await it */
	/* The results of the latest stack_capture_unwind. */
	struct native_stack native;
	word_vec raw; /* see raw_stack.h */
};

struct stack_process {
	struct stack_walker *walker;
	struct space space;
	struct python_process python;
	struct event_loops *event_loops; /* NULL until tasks are asked for */
	struct go_process go;            /* sought only when it is needed */
	int64_t refresh_due_ns; /* the earliest that an unknown address may have the maps read again */
};

/* Start it zeroed, but for the first two fields. */
struct stack_thread {
	struct stack_process *process;
	pid_t tid;
	struct copy_plan plan;
	struct python_thread python;
	struct registers blocked_registers; /* from its last stop while it was blocked */
	struct system_call blocked_call;
	bool blocked_registers_failed; /* even those did not lead to the stack's root */
};

void stack_walker_init(struct stack_walker *walker, struct modules *modules);
void stack_walker_deinit(struct stack_walker *walker);

/* Drops what is known of retired modules. First call stack_process_find_runtimes for every process. */
void stack_walker_forget(struct stack_walker *walker, const module_vec *retired);

/* Takes over `space`. */
void stack_process_init(struct stack_process *process, struct stack_walker *walker, struct space space);
void stack_process_deinit(struct stack_process *process);

/* Looks for an interpreter, if the modules have changed. True if it finds a new one. */
bool stack_process_find_runtimes(struct stack_process *process);

static inline bool stack_process_runs_python(const struct stack_process *process)
{
	return process->python.interpreter.build;
}

/* Reads the maps again, and then looks for an interpreter. */
void stack_process_refresh(struct stack_process *process);

/* If awaiters are read, and a search is due. It is slow, so no thread should be stopped. */
void stack_process_find_event_loops(struct stack_process *process);

void stack_thread_deinit(struct stack_thread *thread);

/* The name that its runtime gives the thread, if any; otherwise `kernel_name`. */
static inline const char *stack_thread_name(const struct stack_thread *thread, const char *kernel_name)
{
	return *thread->python.name ? thread->python.name : kernel_name;
}

/* Reads that name again, if that is due. */
void stack_thread_refresh_name(struct stack_thread *thread);

static inline struct python_subject python_subject_of_process(struct stack_process *process)
{
	return (struct python_subject){ &process->walker->pythons, &process->python,
					.space = &process->space };
}

static inline struct python_subject python_subject_of(struct stack_thread *thread)
{
	struct python_subject subject = python_subject_of_process(thread->process);
	subject.thread = &thread->python;
	subject.tid = thread->tid;
	return subject;
}
