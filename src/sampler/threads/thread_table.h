/* The threads of one process: which there are, and which are worth a look. */
#pragma once

#include "proc/thread.h"
#include "ptrace/stopper.h"
#include "runtimes/python/stacks.h"
#include "sampler/batch.h"
#include "sampler/threads/wait_watch.h"
#include "stack/copy_plan.h"

enum { SHORT_LIFE_TICKS = 10 };

/* What a thread's stop was asked for, kept until it arrives. */
struct request {
	struct moment at, overdue_at; /* the second is the first tick that found it still awaited */
	bool displaced;               /* by the sampler, which has paused it since it woke */
	int64_t moved_ns, woke_ns, asked_ns, arrived_ns, queued_ns;
	bool answered;      /* by reading the thread where it lay */
	bool for_registers; /* of a blocked thread */
	struct observation blocked;
};

struct thread {
	struct stop stop; /* first, so that a stop leads to its thread */
	struct request request;
	struct thread_table *table;
	struct thread_files files;
	char name[NAME_BYTES];
	bool gone, idle;
	bool prepared;           /* schedstat is from this tick */
	bool sampled_on_own_cpu; /* on its own CPU, in this tick */
	bool shares_cpu;         /* with the sampler, so that spinning for its stop would only delay it */
	bool blocked;            /* its current observation holds for as long as schedstat equals `rested` */
	struct schedstat schedstat, when_blocked;
	uint64_t page_faults, blocked_signals;
	int64_t cpu_counted_ns, queued_counted_ns, timeslices_counted;
	int64_t timeslices_at_stop; /* its last one, if that gave its current stack and it had to queue for a
				  CPU; or 0 */
	int64_t first_tick, active_ns, refused_since_ns;
	int64_t sampled_ns, sampled_before_ns; /* the last two ticks that looked at it */
	struct schedstat at_search;            /* for child processes */
	int64_t skids_until_tick;              /* it was lately found in a system call; see seat.h */
	int cpu;                               /* to sit on; a real-time thread would not give its own up */
	int retries, broken_call;
	struct registers remembered; /* from its last stop while blocked */
	bool remembered_failed;
	struct wait_watch wait;
	struct copy_plan plan;
	struct python_thread python;
	struct accumulator accumulator;
};

typedef VEC(struct thread *) thread_vec;

struct thread_table {
	struct process process;
	char name[NAME_BYTES];
	struct code_map code;
	struct pythons *pythons;
	struct python_process python;
	int64_t code_due_ns;   /* the earliest that an unknown address may have the maps read again */
	thread_vec threads;    /* in order of id */
	thread_vec active;     /* those that are looked at on every tick */
	bool stale;            /* a thread has gone */
	bool counted;          /* in this tick, a thread's stat file agreed with their number */
	bool count_deferred;   /* to the end of this tick, in the hope of that */
	int64_t idle_cpu_ns;   /* the cold threads' total */
	int64_t ended_cpu_ns;  /* at least this much of the process's CPU clock is from ended threads */
	int64_t pooled_cpu_ns; /* the part of that which belongs to the pools */
	struct table pools;    /* a name -> the struct tally of its short-lived threads */
	int64_t listed_ns, doubt_due_ns, check_due_ns, split_due_ns;
	int64_t first_tick; /* 0 if it is older than the capture */
	bool abandoned;
};

/* Takes over `process`. */
struct thread_table *thread_table_create(struct process process, struct modules *modules,
					 struct pythons *pythons);
void thread_table_destroy(struct thread_table *table);

/* Lists the threads afresh. All of a `newborn` process's CPU time counts; otherwise only that from now on. */
void thread_table_begin(struct thread_table *table, bool is_new, struct moment now);

/* Finds new and ended threads, and cold ones that have run. */
void thread_table_update(struct thread_table *table, struct batch *batch, struct moment now);

/* After the looks: finds the threads that they gave away, such as one in an ended one's place. True if any.
 */
bool thread_table_find_new(struct thread_table *table, struct moment now);

/* False once the thread is gone. */
bool thread_table_read_schedstat(struct thread *thread, int64_t now_ns);
bool thread_table_read_stat(struct thread *thread, struct thread_stat *stat);

bool thread_table_has_exited(const struct thread_table *table);
bool thread_table_awaits_stop(const struct thread_table *table);

/* Moves all that was counted up to `now` into the batch. */
void thread_table_flush(struct thread_table *table, struct batch *batch, struct moment now, bool ended);

static inline struct python_subject python_subject_of(struct thread *thread)
{
	return (struct python_subject){ thread->table->pythons, &thread->table->python, &thread->python,
					thread->files.tid };
}
