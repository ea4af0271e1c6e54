/* Where each thread's stack is, and what its registers hold. */
#pragma once

#include "census/job.h"
#include "ptrace/hold.h"

struct thread_roots {
	uint64_t sp, thread_pointer; /* 0 if unknown */
	pid_t tid;
	bool may_be_in_allocator; /* judged by its system call */
	word_vec registers;
};

typedef VEC(struct thread_roots) thread_roots_vec;

void threads_of_core(const struct core *core, thread_roots_vec *threads);
void threads_of_hold(const struct hold *hold, thread_roots_vec *threads);

/* One by one, as the process runs. A blocked thread is left asleep, and shows few registers. */
void threads_of_running(struct census_job *job, thread_roots_vec *threads);

void threads_deinit(thread_roots_vec *threads);
