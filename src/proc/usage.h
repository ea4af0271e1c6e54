/* What the kernel has charged a process for: user and system time, and page faults. */
#pragma once

#include "proc/process.h"

struct usage {
	int64_t user_ns, system_ns, minor_faults, major_faults;
};

struct process_usage {
	struct usage own;      /* of its threads, the ended ones too */
	struct usage children; /* of those that it has waited for, with their own such children */
	pid_t parent;
	bool ignores_children; /* so they are reaped at once, and never get into `children` */
};

/* Works until the process has been reaped, and then leaves `usage` as it was. */
bool process_read_usage(const struct process *process, struct process_usage *usage);

/* The CPU time that the process's descendants have used so far, as far as /proc still shows it. */
int64_t process_descendants_cpu_ns(const struct process *process);

struct usage usage_sum(struct usage a, struct usage b);

/* By how much each figure of `a` exceeds that of `b`, or 0. */
struct usage usage_excess(struct usage a, struct usage b);

static inline int64_t usage_cpu_ns(struct usage usage)
{
	return usage.user_ns + usage.system_ns;
}
