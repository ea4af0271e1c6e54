/* May pidprof profile this process, and if not, what would help? */
#pragma once

#include "proc/process.h"

/* What a refusal is diagnosed from. */
struct access_facts {
	pid_t pid;
	struct status target;
	uid_t own_uid;
	uid_t files_owner; /* of /proc/PID's files: root for a process that is not dumpable */
	uint64_t own_capabilities;
	int yama_scope;
};

/* Opens the process that `id` is, or is a thread of. Stops nothing. */
must_check bool access_open(struct process *process, pid_t id, struct error *err);

/* Two that stopped each other's sampler would wait for ever, and so would the threads that they held. */
bool access_is_pidprof(const char *process_name);

/* Fails if a debugger holds the thread. Only commands that stop threads need to ask. */
must_check bool access_check_untraced(pid_t pid, pid_t tid, struct error *err);

/* Explains why the kernel denies access to a thread. */
void access_explain(pid_t pid, pid_t tid, struct error *err);
void access_diagnose(const struct access_facts *facts, struct error *err);
