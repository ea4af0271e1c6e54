/*
 * The threads of one process, and what the sampler knows of each.
 *
 * Reading even one /proc file for each of a thousand threads at every tick would take a quarter of a core. So
 * threads that have long been blocked are called idle, and ticks pass them over; the rest are active.
 * cpu_accounting.c notices when an idle thread has run. Among many processes, one whose threads are all
 * blocked is dormant, and a tick reads only its CPU clock.
 */
#pragma once

#include "proc/usage.h"
#include "ptrace/stopper.h"
#include "sampler/threads/burst_phase.h"
#include "sampler/threads/switch_time.h"
#include "sampler/threads/timeline.h"
#include "sampler/threads/user_time.h"
#include "sampler/threads/wait_watch.h"
#include "sampler/threads/wakeup_time.h"
#include "stack/walker.h"

enum { SHORT_LIFE_TICKS = 10 };
enum { ALWAYS_ACTIVE_THREADS = 32 }; /* so few cost little to read at every tick */

/* The CPU time that is to go to a stack. */
struct cpu_claim {
	int64_t weight_ns;       /* a CPU sample, unless this is 0 */
	int64_t probe_delay_ns;  /* the part of that weight for which the thread kept a probe waiting */
	int64_t measured_ns;     /* after the request to stop; see engine/late_stop.h */
	int64_t probed_again_ns; /* when a probe last added to the weight meanwhile, or 0 */
	bool at_wait;            /* as in struct cpu_sample */
};

/* What a stack is wanted for. */
struct purpose {
	bool timed; /* an observation for the thread's timeline, which is complete but for the stack and the
		       GIL */
	struct observation observation;
	struct moment at;
	bool typical_of_queue; /* the stack is also to stand for the thread's next waits for a CPU */
	struct cpu_claim cpu;
	struct later_states later;
};

/* While its stop was awaited. */
static inline bool purpose_saw_thread_run(const struct purpose *purpose)
{
	return purpose->later.has_run || purpose->cpu.probed_again_ns;
}

/* See engine/late_stop.h. */
struct stop_delay {
	enum { DELAY_SAMPLED_BY_TICKS, DELAY_PROBED, DELAY_MEASURED } method;
	int64_t from_ns, from_cpu_ns;
	bool is_exact; /* `from_cpu_ns` is up to date; a running thread's lags by up to a kernel's tick */
};

/* Why and when a thread was asked to stop, kept until the stop comes. */
struct request {
	struct purpose purpose;
	/* In order: when the sampler last took a CPU, the request went out, and the stop was seen. */
	int64_t woke_ns, asked_ns, arrived_ns;
	int64_t asked_tick;
	struct stop_delay delay;
	bool displaced;     /* the sampler runs on the thread's CPU, so it has been paused since `woke_ns` */
	bool answered;      /* the thread has since blocked, and been observed without a stop */
	bool for_registers; /* the thread is blocked, and /proc shows too few of its registers */
};

/* Why a thread has lately been waiting for a CPU. */
enum queueing {
	QUEUEING_MIXED,
	QUEUEING_WOKEN,      /* nearly always, so it is in a call that waited */
	QUEUEING_OUT_OF_TIME /* its timeslices run out, so it is anywhere in its work */
};

/* What tells a running thread from a queued one; see engine/run_state.h. */
struct run_history {
	struct sched_details details; /* as last read */
	int64_t uncounted_timeslices; /* by which schedstat has fallen behind the count of switches */
	int64_t contended_until_ns;
	enum queueing queueing;
	int64_t stops;     /* that pidprof has asked for, each of which the kernel counts as a wait */
	int64_t own_waits; /* the others, at the last visit; valid if that found it runnable */
	int64_t stops_in_details;
	bool was_runnable;
	int64_t judged_cpu_ns, judged_waits; /* its totals when the length of its bursts was last judged */
};

struct thread {
	struct stop stop; /* first, so that a stop leads to its thread */
	struct request request;
	struct thread_table *table;
	struct thread_files files;
	struct stack_thread stack;
	struct timeline timeline;
	struct wait_watch wait;
	struct run_history history;
	struct burst_phase phase;

	/* From /proc. */
	char name[NAME_BYTES];
	struct schedstat schedstat;
	int64_t schedstat_read_ns;
	uint64_t page_faults, blocked_signals;
	struct usage usage; /* but for the page faults */
	bool has_usage;
	int last_cpu;
	int real_time_priority;

	bool gone, idle;
	bool exiting;            /* or has exited; false again if an exec gives its id to a living thread */
	int64_t first_tick;      /* 0 if it is older than the capture */
	int64_t active_ns;       /* when it was last found to have run */
	int64_t reported_cpu_ns; /* to the sink, so far */
	struct usage reported_usage;
	struct schedstat at_visit;  /* when a tick last read it */
	struct schedstat at_search; /* when its child processes were last listed */

	/* A blocked thread's sample holds for as long as `schedstat` equals `when_blocked`. */
	bool blocked;
	struct schedstat when_blocked;
	kernel_stack blocked_in; /* if kernel frames are wanted */
	/* So does a stopped thread's, if it then had to queue for a CPU, until its timeslices pass this. 0 if
	 * not. */
	int64_t timeslices_at_stop;

	int64_t sampled_ns, sampled_before_ns; /* the last two ticks that sampled it */
	int64_t refused_since_ns;              /* since when the kernel has refused to stop it, or 0 */
	int interrupted_call; /* the number of the call that a restart_syscall of its stands for */
	uint64_t round;       /* in which a tick last read it; see tick.c */

	/* See engine/probe.h. */
	int64_t probed_until_ns;
	bool probed;          /* for the next tick; what a tick sees must not change how that tick samples */
	bool sleeps_on_timer; /* as it did when last seen blocked */
	/* Where a stop last found it waiting for a CPU. A stack's id is good only within its batch. */
	struct observation queued_like;
	uint64_t queued_like_batch;
	int64_t queued_stop_due_tick; /* so that such threads take turns */
	int64_t usual_timeslice_ns;
	double timer_sleeps; /* in about the last second */
	struct wait_sites wait_sites;
	struct switch_time switch_time;
	struct user_time user_time;
	int64_t displaced_ns; /* when a probe last found it */
	struct doubtful_samples doubtful;

	/* Within one tick. */
	int retries;
	bool has_claimed_cpu;
	struct purpose retaken; /* of a runnable stack that is being taken again; otherwise not `timed` */
};

typedef VEC(struct thread *) thread_vec;

/* Where the sampler would displace it; NO_CPU for a real-time thread, which would not give way. */
static inline int displaceable_cpu(const struct thread *thread)
{
	return thread->real_time_priority ? NO_CPU : thread->last_cpu;
}

struct thread_table {
	struct process process;
	char name[NAME_BYTES];
	struct stack_process stack;
	struct sample_sink *sink;
	sink_state sink_state;
	struct wakeup_time wakeup_time;
	bool abandoned;      /* it may no longer be sampled */
	bool is_one_of_many; /* processes, which together have more threads than are always active */
	bool dormant;
	int64_t dormant_clock_ns;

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
	int64_t clock_check_due_ns, usage_due_ns;

	struct process_usage usage; /* as last read */
	int64_t usage_clock_ns;     /* the CPU clock then */
	/* The parts of that which have been reported, as this process's or as those of children that were
	 * sampled. */
	struct usage reported_usage, reported_children;
	int64_t reported_children_cpu_ns;
	bool with_children; /* the use of children that no tick saw is to be reported */
	bool user_only;     /* CPU samples cannot see its system time */

	/* Stands for the threads that a perf event sampled, but that ended before a tick could list them. */
	struct stack_thread unlisted_stack;
	struct timeline unlisted;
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

/* NULL if it is not in the table. */
struct thread *thread_table_find(const struct thread_table *table, pid_t tid);

/* These update the thread's fields. False once it is gone. */
bool thread_table_read_schedstat(struct thread *thread, int64_t now_ns);
bool thread_table_read_stat(struct thread *thread, struct thread_stat *stat);

bool thread_table_has_exited(const struct thread_table *table);
bool thread_table_awaits_stop(const struct thread_table *table);

/*
 * Emits every thread's samples up to `now`, and then the reports of the threads and of the process.
 * `window_ns` is as in struct thread_report.
 */
void thread_table_report(struct thread_table *table, struct batch *batch, struct moment now, bool ended,
			 int64_t window_ns);
