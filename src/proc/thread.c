#include "proc/thread.h"

#include "base/clock.h"
#include "base/file.h"
#include "proc/field.h"
#include "proc/kernel.h"
#include "proc/stat_line.h"

#include <fcntl.h>
#include <stdio.h>

/* Task flags, from the kernel's sched.h. */
enum {
	PF_EXITING = 0x4,
	PF_IO_WORKER = 0x10, /* before Linux 5.10, a thread that is running a virtual CPU */
	PF_DUMPCORE = 0x200,
	PF_SIGNALED = 0x400,
	PF_KTHREAD = 0x200000
};

enum { POLICY_DEADLINE = 6, SCHED_FILE_BYTES = 4096 };

static int fd_budget;

void thread_files_set_fd_budget(int budget)
{
	fd_budget = budget;
}

void thread_files_init(struct thread_files *files, const struct process *process, pid_t tid)
{
	*files = (struct thread_files){ .process = process, .tid = tid, .fds = { -1, -1, -1, -1 } };
}

void thread_files_deinit(struct thread_files *files)
{
	for (int i = 0; i < THREAD_FILE_COUNT; i++)
		fd_release(&files->fds[i]);
}

static bool read_file(struct thread_files *files, enum thread_file which, char *text, size_t size)
{
	static const char *const names[] = { "schedstat", "syscall", "stat", "sched" };
	int *fd = &files->fds[which];
	if (*fd < 0) {
		char path[32];
		snprintf(path, sizeof path, "%d/%s", files->tid, names[which]);
		*fd = openat(files->process->tasks, path, O_RDONLY | O_CLOEXEC);
		if (*fd < 0)
			return false;
	}
	ssize_t length = pread(*fd, text, size - 1, 0);
	if (*fd >= fd_budget)
		fd_release(fd);
	text[MAX(length, 0)] = 0;
	return length > 0;
}

bool thread_read_schedstat(struct thread_files *files, struct schedstat *schedstat)
{
	char text[72], *at = text;
	if (!read_file(files, THREAD_SCHEDSTAT, text, sizeof text))
		return false;
	schedstat->cpu_ns = strtoll(at, &at, 10);
	schedstat->queued_ns = strtoll(at, &at, 10);
	schedstat->timeslices = strtoll(at, &at, 10);
	return true;
}

/* Times are in milliseconds with six decimals, so without the point they are nanoseconds. */
static bool parse_sched_field(const char **at, const char *key, int64_t *value)
{
	const char *line = strstr(*at, key), *colon = line ? strchr(line, ':') : NULL;
	if (!colon)
		return false;
	char *end;
	uint64_t number = strtoull(colon + 1, &end, 10);
	*value = (int64_t)(*end == '.' ? number * MILLISECOND + strtoull(end + 1, &end, 10) : number);
	*at = end;
	return true;
}

/* The thread's name comes first, and is too short to forge a key. */
static bool parse_sched(const char *text, struct sched_details *details)
{
	return parse_sched_field(&text, "\nse.exec_start   ", &details->updated_ns) &&
	       parse_sched_field(&text, "\nse.sum_exec_runtime", &details->cpu_ns) &&
	       parse_sched_field(&text, "\nnr_voluntary_switches", &details->waits) &&
	       parse_sched_field(&text, "\nnr_involuntary_switches", &details->preemptions);
}

bool thread_read_sched(struct thread_files *files, struct sched_details *details)
{
	char text[SCHED_FILE_BYTES];
	return read_file(files, THREAD_SCHED, text, sizeof text) && parse_sched(text, details);
}

bool sched_file_read(int fd, struct sched_details *details)
{
	char text[SCHED_FILE_BYTES];
	ssize_t length = pread(fd, text, sizeof text - 1, 0);
	text[MAX(length, 0)] = 0;
	return parse_sched(text, details);
}

bool thread_read_stat(struct thread_files *files, struct thread_stat *stat)
{
	char text[1024];
	struct stat_line line;
	int64_t began_ns = clock_now();
	if (!read_file(files, THREAD_STAT, text, sizeof text) || !stat_line_split(&line, text))
		return false;
	int64_t took_ns = clock_now() - began_ns;
	files->stat_read_ns = files->stat_read_ns ? MIN(files->stat_read_ns, took_ns) : took_ns;
	uint64_t flags = stat_line_number(&line, STAT_FLAGS),
		 stack = stat_line_number(&line, STAT_START_STACK);
	*stat = (struct thread_stat){
		.state = *line.fields[STAT_STATE],
		.exiting = flags & (PF_EXITING | PF_DUMPCORE | PF_SIGNALED),
		.kernel_worker = flags & PF_KTHREAD || (flags & PF_IO_WORKER && kernel_is_at_least(5, 10)),
		.is_32_bit = stack && stack <= UINT32_MAX,
		.real_time_priority = stat_line_number(&line, STAT_POLICY) == POLICY_DEADLINE
					      ? INT32_MAX
					      : (int)stat_line_number(&line, STAT_REAL_TIME_PRIORITY),
		.cpu = (int)stat_line_number(&line, STAT_CPU),
		.blocked_signals = stat_line_number(&line, STAT_BLOCKED_SIGNALS),
		.page_faults = stat_line_number(&line, STAT_MINOR_FAULTS) +
			       stat_line_number(&line, STAT_MAJOR_FAULTS),
		.user_ns = stat_line_ns(&line, STAT_USER_TIME),
		.system_ns = stat_line_ns(&line, STAT_SYSTEM_TIME),
		.threads = stat_line_number(&line, STAT_THREADS),
	};
	memcpy(stat->name, line.name, MIN(line.name_size, sizeof stat->name - 1));
	files->stoppable_ns = thread_is_stoppable(stat) ? began_ns : 0;
	return true;
}

enum thread_activity thread_locate(struct thread_files *files, struct system_call *call,
				   struct registers *registers)
{
	char text[192], *at = text;
	if (!read_file(files, THREAD_SYSCALL, text, sizeof text))
		return errno == ESRCH || errno == ENOENT ? THREAD_GONE : THREAD_HIDDEN;
	if (text[0] == 'r')
		return THREAD_RUNNABLE;
	*call = (struct system_call){ .number = (int)strtol(at, &at, 10) };
	call->kind = arch_syscall_kind(host_arch, call->number);
	registers->known = 0;
	for (int i = 0; call->number >= 0 && i < SYSCALL_ARGUMENTS; i++) {
		call->arguments[i] = strtoull(at, &at, 16);
		register_set(registers, host_arch->syscall_argument_registers[i], call->arguments[i]);
	}
	register_set(registers, REGISTER_SP, strtoull(at, &at, 16));
	register_set(registers, REGISTER_PC, strtoull(at, &at, 16));
	return THREAD_BLOCKED;
}

bool thread_has_filter(pid_t tid)
{
	char mode[2];
	return !proc_read_field(tid, "status", "\nSeccomp:\t", mode, sizeof mode) || (*mode && *mode != '0');
}
