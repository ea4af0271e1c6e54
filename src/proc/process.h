/* A process as /proc shows it. The open directory pins its identity against reuse of the PID. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/types.h>
#include <time.h>

enum { NAME_BYTES = 64 };

typedef VEC(pid_t) pid_vec;

static inline bool pids_contain(const pid_vec *pids, pid_t pid)
{
	vec_each (each, pids)
		if (*each == pid)
			return true;
	return false;
}

struct process {
	pid_t pid;
	int tasks; /* /proc/PID/task */
	clockid_t cpu_clock;
	char name[NAME_BYTES]; /* when it was opened */
};

/* What /proc/ID/status says of a process or thread. */
struct status {
	char name[NAME_BYTES], state;
	pid_t process, parent, tracer;
	pid_t inner_id; /* its id in its own PID namespace */
	uid_t real_uid, effective_uid, saved_uid;
	uint64_t permitted_capabilities, effective_capabilities;
	int seccomp_mode;
	int64_t anonymous_bytes;           /* resident or swapped */
	int64_t swapped_bytes, file_bytes; /* the second is resident, and includes shared memory */
	bool has_memory, has_shadow_stack;
};

must_check bool status_read(pid_t id, struct status *status);

int compare_pids(const void *left, const void *right);

/* Adds every process that /proc shows. */
void process_list_all(pid_vec *pids);

/* Sets errno on failure. */
must_check bool process_open(struct process *process, pid_t pid);
void process_close(struct process *process);

/* 0 once the process is gone. An exited main thread counts while others live. */
size_t process_count_threads(const struct process *process);

/* In ascending order. */
void process_list_threads(const struct process *process, pid_vec *tids);

/* Gone, or with nothing left but a main thread that has no memory. */
bool process_has_exited(const struct process *process);

/* A thread through which the process's memory and files can be reached, or 0. */
pid_t process_live_thread(const struct process *process);

/*
 * Adds the processes that one thread has started to `children`, which holds only this process's.
 * Where the kernel does not tell threads apart, the first call adds those of all threads.
 */
void process_list_children(const struct process *process, pid_t tid, pid_vec *children);

/* Both to be freed. The first is short enough for a heading. */
char *process_command_line(pid_t tid);
char *process_command_line_up_to(pid_t tid, size_t bytes);

/* 0 if unknown. */
time_t process_start_time(pid_t pid);

/* The same in clock ticks since boot, which tells apart the processes that have had a PID. -1 if it is gone.
 */
int64_t process_start_ticks(pid_t pid);

/* Both add to the list. */
void process_list_all_children(const struct process *process, pid_vec *descendants);
void process_list_descendants(const struct process *process, pid_vec *descendants);

/* Resident or swapped. 0 if the thread is gone. */
int64_t process_anonymous_bytes(pid_t tid);

/* The thread that has this id in its own PID namespace, or 0. */
pid_t process_thread_by_inner_id(const struct process *process, pid_t inner_id);

/* False for a thread in another time namespace, whose monotonic clock has an offset. */
bool process_shares_clocks(pid_t tid);

/* Whether it handles SIGALRM or has a POSIX timer, as a program does to put a timeout on a call that has
 * none. */
bool process_may_have_alarm(pid_t pid);
