#include "proc/process.h"

#include "base/clock.h"
#include "base/file.h"
#include "proc/field.h"
#include "proc/stat_line.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum { PROC_FILE_LIMIT = 4 << 20, COMMAND_LINE_LIMIT = 1024 };

static char *status_field(char *text, const char *key)
{
	char *line = strstr(text, key);
	return line ? line + strlen(key) : text + strlen(text);
}

static pid_t last_number_on_line(char *line, pid_t otherwise)
{
	for (char *end; *line == '\t'; line = end)
		otherwise = (pid_t)strtol(line + 1, &end, 10);
	return otherwise;
}

bool status_read(pid_t id, struct status *status)
{
	scoped_free char *path = text_format("/proc/%d/status", id);
	scoped_free char *text = file_read_text(AT_FDCWD, path, PROC_FILE_LIMIT);
	if (!text)
		return false;
	/* The kernel escapes newlines in the name, so the name cannot forge a field. */
	*status = (struct status){
		.state = *status_field(text, "\nState:\t"),
		.process = last_number_on_line(status_field(text, "\nTgid:"), id),
		.parent = last_number_on_line(status_field(text, "\nPPid:"), 0),
		.tracer = last_number_on_line(status_field(text, "\nTracerPid:"), 0),
		.inner_id = last_number_on_line(status_field(text, "\nNSpid:"), id),
		.seccomp_mode = last_number_on_line(status_field(text, "\nSeccomp:"), 0),
		.permitted_capabilities = strtoull(status_field(text, "\nCapPrm:"), NULL, 16),
		.effective_capabilities = strtoull(status_field(text, "\nCapEff:"), NULL, 16),
		.anonymous_bytes = proc_parse_kib(status_field(text, "\nRssAnon:")) +
				   proc_parse_kib(status_field(text, "\nVmSwap:")),
		.swapped_bytes = proc_parse_kib(status_field(text, "\nVmSwap:")),
		.file_bytes = proc_parse_kib(status_field(text, "\nRssFile:")) +
			      proc_parse_kib(status_field(text, "\nRssShmem:")),
		.has_shadow_stack = strncmp(status_field(text, "\nx86_Thread_features:\t"), "shstk",
					    strlen("shstk")) == 0,
		.has_memory = *status_field(text, "\nVmSize:"),
	};
	char *name = status_field(text, "Name:\t"), *uids = status_field(text, "\nUid:");
	snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
	status->real_uid = (uid_t)strtoul(uids, &uids, 10);
	status->effective_uid = (uid_t)strtoul(uids, &uids, 10);
	status->saved_uid = (uid_t)strtoul(uids, &uids, 10);
	return true;
}

bool process_open(struct process *process, pid_t pid)
{
	scoped_free char *path = text_format("/proc/%d/task", pid);
	*process = (struct process){ .pid = pid, .tasks = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	if (process->tasks >= 0 && (errno = clock_getcpuclockid(pid, &process->cpu_clock)))
		process_close(process);
	struct status status;
	if (process->tasks >= 0 && status_read(pid, &status))
		memcpy(process->name, status.name, sizeof process->name);
	return process->tasks >= 0;
}

void process_close(struct process *process)
{
	fd_release(&process->tasks);
}

size_t process_count_threads(const struct process *process)
{
	struct stat status;
	return fstat(process->tasks, &status) || status.st_nlink < 2 ? 0 : status.st_nlink - 2;
}

int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

static void list_ids(int parent, const char *path, pid_vec *ids)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	if (!directory) {
		fd_release(&fd);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (isdigit((unsigned char)entry->d_name[0]))
			vec_push(ids, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(directory);
}

void process_list_all(pid_vec *pids)
{
	list_ids(AT_FDCWD, "/proc", pids);
}

void process_list_threads(const struct process *process, pid_vec *tids)
{
	tids->count = 0;
	list_ids(process->tasks, ".", tids);
	vec_sort(tids, compare_pids);
}

static bool has_memory(pid_t tid)
{
	struct status status;
	return status_read(tid, &status) && status.has_memory;
}

bool process_has_exited(const struct process *process)
{
	/* Counting again covers a main thread that starts another and exits in between. */
	size_t threads = process_count_threads(process);
	return !threads || (threads == 1 && !has_memory(process->pid) && process_count_threads(process) <= 1);
}

pid_t process_live_thread(const struct process *process)
{
	/* The threads listed may all end, or exec, before they are read. */
	enum { ATTEMPTS = 32 };
	scoped_vec pid_vec tids = { 0 };
	for (int attempt = 0; attempt < ATTEMPTS && !process_has_exited(process); attempt++) {
		if (has_memory(process->pid))
			return process->pid;
		process_list_threads(process, &tids);
		vec_each (tid, &tids)
			if (*tid != process->pid && has_memory(*tid))
				return *tid;
	}
	return 0;
}

char *process_command_line(pid_t tid)
{
	return process_command_line_up_to(tid, COMMAND_LINE_LIMIT);
}

char *process_command_line_up_to(pid_t tid, size_t bytes)
{
	scoped_free char *path = text_format("/proc/%d/cmdline", tid);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	char *line = allocate(bytes + 1, 1);
	ssize_t length = fd < 0 ? 0 : read(fd, line, bytes);
	/* Servers that rewrite their title pad it with NULs or spaces. */
	while (length > 0 && (!line[length - 1] || line[length - 1] == ' '))
		line[--length] = 0;
	for (ssize_t i = 0; i < length; i++)
		if (!line[i])
			line[i] = ' ';
	return line;
}

int64_t process_start_ticks(pid_t pid)
{
	scoped_free char *path = text_format("/proc/%d/stat", pid);
	scoped_free char *text = file_read_text(AT_FDCWD, path, PROC_FILE_LIMIT);
	struct stat_line line;
	return text && stat_line_split(&line, text) ? (int64_t)stat_line_number(&line, STAT_START_TIME) : -1;
}

time_t process_start_time(pid_t pid)
{
	int64_t ticks = process_start_ticks(pid);
	time_t booted = (clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME)) / SECOND;
	return ticks < 0 ? 0 : booted + ticks / sysconf(_SC_CLK_TCK);
}

int64_t process_anonymous_bytes(pid_t tid)
{
	struct status status;
	return status_read(tid, &status) ? status.anonymous_bytes : 0;
}

pid_t process_thread_by_inner_id(const struct process *process, pid_t inner_id)
{
	struct status status;
	if (status_read(inner_id, &status) && status.process == process->pid && status.inner_id == inner_id)
		return inner_id;
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids)
		if (status_read(*tid, &status) && status.inner_id == inner_id)
			return *tid;
	return 0;
}

bool process_shares_clocks(pid_t tid)
{
	struct stat own, other;
	scoped_free char *path = text_format("/proc/%d/ns/time", tid);
	return stat("/proc/self/ns/time", &own) || (stat(path, &other) == 0 && own.st_ino == other.st_ino);
}

bool process_may_have_alarm(pid_t pid)
{
	char caught[24], timer[16];
	return !proc_read_field(pid, "status", "\nSigCgt:\t", caught, sizeof caught) ||
	       strtoull(caught, NULL, 16) >> (SIGALRM - 1) & 1 ||
	       (proc_read_field(pid, "timers", "notify: signal", timer, sizeof timer) && *timer);
}
