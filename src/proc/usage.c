#include "proc/usage.h"

#include "base/file.h"
#include "proc/stat_line.h"

#include <fcntl.h>
#include <signal.h>

bool process_read_usage(const struct process *process, struct process_usage *usage)
{
	char text[1024] = "";
	struct stat_line line;
	scoped_fd fd = openat(process->tasks, "../stat", O_RDONLY | O_CLOEXEC);
	/* One that is being reaped shows no threads, and zeros. */
	if (fd < 0 || read(fd, text, sizeof text - 1) <= 0 || !stat_line_split(&line, text) ||
	    !stat_line_number(&line, STAT_THREADS))
		return false;
	*usage = (struct process_usage){
		{ stat_line_ns(&line, STAT_USER_TIME), stat_line_ns(&line, STAT_SYSTEM_TIME),
		  (int64_t)stat_line_number(&line, STAT_MINOR_FAULTS),
		  (int64_t)stat_line_number(&line, STAT_MAJOR_FAULTS) },
		{ stat_line_ns(&line, STAT_CHILD_USER_TIME), stat_line_ns(&line, STAT_CHILD_SYSTEM_TIME),
		  (int64_t)stat_line_number(&line, STAT_CHILD_MINOR_FAULTS),
		  (int64_t)stat_line_number(&line, STAT_CHILD_MAJOR_FAULTS) },
		(pid_t)stat_line_number(&line, STAT_PARENT),
		stat_line_number(&line, STAT_IGNORED_SIGNALS) >> (SIGCHLD - 1) & 1,
	};
	return true;
}

int64_t process_descendants_cpu_ns(const struct process *process)
{
	struct process_usage usage;
	int64_t total_ns = process_read_usage(process, &usage) ? usage_cpu_ns(usage.children) : 0;
	scoped_vec pid_vec pids = { 0 };
	process_list_descendants(process, &pids);
	vec_each (pid, &pids) {
		struct process descendant;
		if (*pid == getpid() || !process_open(&descendant, *pid))
			continue;
		if (process_read_usage(&descendant, &usage))
			total_ns += usage_cpu_ns(usage_sum(usage.own, usage.children));
		process_close(&descendant);
	}
	return total_ns;
}

struct usage usage_sum(struct usage a, struct usage b)
{
	return (struct usage){ a.user_ns + b.user_ns, a.system_ns + b.system_ns,
			       a.minor_faults + b.minor_faults, a.major_faults + b.major_faults };
}

struct usage usage_excess(struct usage a, struct usage b)
{
	return (struct usage){ MAX(a.user_ns - b.user_ns, 0), MAX(a.system_ns - b.system_ns, 0),
			       MAX(a.minor_faults - b.minor_faults, 0),
			       MAX(a.major_faults - b.major_faults, 0) };
}
