/*
 * The threads of one process, and what the sampler knows of each.
 *
 * Reading even one /proc file for each of a thousand threads at every tick would take a quarter of a core. So
 * threads that have long been blocked are called idle, and ticks pass them over; the rest are active.
 * cpu_accounting.c notices when an idle thread has run.
 */
#pragma once

#include "ptrace/stopper.h"
#include "sampler/threads/timeline.h"
#include "sampler/threads/wait_watch.h"
#include "stack/walker.h"

enum { SHORT_LIFE_TICKS = 10 };

/* Why and when a thread was asked to stop, kept until the stop comes. */
struct request {
	struct moment at;         /* the tick that the sample will count for */
	struct moment overdue_at; /* the first later tick that found the stop still awaited, or 0 */
	/* In order: when that tick began, the sampler last took a CPU, the request went out, and the stop was
	 * seen. */
	int64_t tick_ns, woke_ns, asked_ns, arrived_ns;
	int64_t queued_ns; /* the thread's total wait for a CPU, before the request */
	bool displaced; /* the sampler runs on the thread's CPU, so the thread has been paused since `woke_ns`
			 */
	bool answered;  /* the thread has since blocked and been sampled without a stop, which is now needless
			 */
	bool for_registers;         /* the thread is blocked, and /proc shows too few of its registers */
	struct observation blocked; /* what it was then doing */
};

struct thread {
	struct stop stop; /* first, so that a stop leads to its thread */
	struct request request;
	struct thread_table *table;
	struct thread_files files;
	struct stack_thread stack;
	struct timeline timeline;
	struct wait_watch wait;

	/* From /proc. */
	char name[NAME_BYTES];
	struct schedstat schedstat;
	uint64_t page_faults, blocked_signals;
	int cpu; /* that it was last on; NO_CPU for a real-time thread, which would not give way to the
		    sampler */

	bool gone, idle;
	int64_t first_tick;         /* 0 if it is older than the capture */
	int64_t active_ns;          /* when it was last found to have run */
	struct schedstat reported;  /* to the sink, so far */
	struct schedstat at_search; /* when its child processes were last listed */

	/* A blocked thread's sample holds for as long as `schedstat` equals `when_blocked`. */
	bool blocked;
	struct schedstat when_blocked;
	/* So does a stopped thread's, if it then had to queue for a CPU, until its timeslices pass this. 0 if
	 * not. */
	int64_t timeslices_at_stop;

	int64_t sampled_ns, sampled_before_ns; /* the last two ticks that sampled it */
	int64_t refused_since_ns;              /* since when the kernel has refused to stop it, or 0 */
	int64_t skids_until_tick; /* it lately stopped in a system call, so sample it from its own CPU; see
				     cpu_pinning.h */
	int interrupted_call;     /* the number of the call that a restart_syscall of its stands for */
	bool shares_cpu;          /* with the sampler, so that spinning for its stop would only delay it */

	/* Within one tick. */
	bool prepared; /* `schedstat` has been read */
	bool sampled_on_own_cpu;
	int retries;
};

typedef VEC(struct thread *) thread_vec;

struct thread_table {
	struct process process;
	char name[NAME_BYTES];
	struct stack_process stack;
	struct sample_sink *sink;
	sink_state sink_state;
	int64_t first_tick; /* 0 if the process is older than the capture */
	bool abandoned;     /* it may no longer be sampled */

	thread_vec threads; /* in order of id */
	thread_vec active;
	bool stale;          /* a thread in the list has gone */
	bool counted;        /* in this tick, a thread's stat file showed as many threads as the list has */
	bool count_deferred; /* counting them costs a system call, so it is left to the tick's end in the hope
				of that */
	int64_t listed_ns, doubt_due_ns, split_due_ns;

	/* The process's CPU clock should equal the active threads' run times plus these two. */
	int64_t idle_cpu_ns, ended_cpu_ns;
	int64_t unclaimed_cpu_ns; /* the part of `ended_cpu_ns` that is no known thread's, and is not reported
				     yet */
	int64_t clock_check_due_ns;
};

typedef VEC(struct thread_table *) thread_table_vec;

/* Takes over `process`. */
struct thread_table *thread_table_create(struct process process, struct stack_walker *walker,
					 struct sample_sink *sink);
void thread_table_destroy(struct thread_table *table);

/* Forgets all threads, and reads the modules and the list of threads afresh. */
void thread_table_begin(struct thread_table *table, struct moment now);

/* Lists the threads, and reports those that have ended. With no batch, those stay in the table for now. */
void thread_table_relist(struct thread_table *table, struct batch *batch, struct moment now);

/* Before a tick: does that if the number of threads has changed. */
void thread_table_update(struct thread_table *table, struct batch *batch, struct moment now);

/* After a tick: finds the threads that sampling gave away, such as one in an ended one's place. True if any.
 */
bool thread_table_find_new(struct thread_table *table, struct moment now);

/* These update the thread's fields. False once it is gone. */
bool thread_table_read_schedstat(struct thread *thread, int64_t now_ns);
bool thread_table_read_stat(struct thread *thread, struct thread_stat *stat);

bool thread_table_has_exited(const struct thread_table *table);
bool thread_table_awaits_stop(const struct thread_table *table);

/* Emits every thread's samples up to `now`, and then the reports of the threads and of the process. */
void thread_table_report(struct thread_table *table, struct batch *batch, struct moment now, bool ended);
