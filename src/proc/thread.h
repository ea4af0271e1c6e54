/* What /proc tells of one thread without disturbing it. Each read fails once the thread is gone. */
#pragma once

#include "arch/arch.h"
#include "proc/process.h"

enum thread_file { THREAD_SCHEDSTAT, THREAD_SYSCALL, THREAD_STAT, THREAD_SCHED, THREAD_FILE_COUNT };

struct thread_files {
	const struct process *process;
	pid_t tid;
	int fds[THREAD_FILE_COUNT];
	int64_t stoppable_ns;   /* when its stat file last showed no reason against a stop */
	int64_t stat_read_ns;   /* the least time that reading that file has taken */
	int64_t filter_read_ns; /* when `filtered` was */
	bool filtered;
};

/* The scheduler's totals. They lag for a thread that is on a CPU, but `timeslices` never does. */
struct schedstat {
	int64_t cpu_ns, queued_ns, timeslices;
};

/* From the sched file, which takes three times as long to read, and which some kernels lack. */
struct sched_details {
	int64_t updated_ns; /* by its CPU's own clock: when it last got or left the CPU, or was charged for it
			     */
	int64_t cpu_ns;
	int64_t waits, preemptions; /* how often it has left a CPU, for each reason */
};

enum thread_activity { THREAD_GONE, THREAD_HIDDEN, THREAD_RUNNABLE, THREAD_BLOCKED };

struct thread_stat {
	char name[NAME_BYTES], state;
	bool exiting; /* or dumping core */
	bool kernel_worker, is_32_bit;
	int real_time_priority;   /* 0 for none; SCHED_DEADLINE is above all others */
	int cpu;                  /* that it is on, or was on last */
	uint64_t blocked_signals; /* but for the real-time ones */
	uint64_t page_faults;
	int64_t user_ns, system_ns;
	size_t threads; /* of its process */
};

/* Files stay open, which makes reads five times cheaper, while descriptors are below this. */
void thread_files_set_fd_budget(int budget);

void thread_files_init(struct thread_files *files, const struct process *process, pid_t tid);
void thread_files_deinit(struct thread_files *files);

must_check bool thread_read_schedstat(struct thread_files *files, struct schedstat *schedstat);
must_check bool thread_read_sched(struct thread_files *files, struct sched_details *details);
must_check bool thread_read_stat(struct thread_files *files, struct thread_stat *stat);

/* The same of an open sched file, such as the caller's own. */
must_check bool sched_file_read(int fd, struct sched_details *details);

/* For a blocked thread, fills in its call and the registers that the kernel shows. */
enum thread_activity thread_locate(struct thread_files *files, struct system_call *call,
				   struct registers *registers);

/* Whether it has a seccomp filter; true if that cannot be told. Safe in a signal handler. */
bool thread_has_filter(pid_t tid);

/* A stop would cut a core dump short; a kernel worker never stops; 32-bit calls have other numbers. */
static inline bool thread_is_stoppable(const struct thread_stat *stat)
{
	return !stat->exiting && !stat->kernel_worker && !stat->is_32_bit;
}

static inline bool schedstat_equal(const struct schedstat *a, const struct schedstat *b)
{
	return a->cpu_ns == b->cpu_ns && a->timeslices == b->timeslices;
}
