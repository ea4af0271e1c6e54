#include "ptrace/stop_policy.h"

#include "proc/descriptor.h"

#include <sys/syscall.h>

static enum stop_ease ease_of_call(struct thread_files *files, const struct system_call *call,
				   const struct registers *registers)
{
	enum stop_cost cost = thread_stop_cost(files, call, registers);
	bool on_descriptor = cost == COST_INPUT || call->number == SYS_accept || call->number == SYS_accept4;
	if (on_descriptor && descriptor_waits_without_limit(files->process->pid, (int)call->arguments[0]))
		return EASE_WAITS_ON;
	if (cost == COST_NOTHING)
		return syscall_is_not_restartable(call->number) ||
				       (files->filtered && syscall_needs_restart_syscall(call))
			       ? EASE_NEEDS_REPAIR
			       : EASE_WAITS_ON;
	return cost == COST_RESULT ? EASE_UNSAFE : EASE_RESTARTS_TIMEOUT;
}

enum stop_ease stop_ease_of(struct thread_files *files)
{
	struct thread_stat stat;
	struct system_call call;
	struct registers registers;
	if (!thread_read_stat(files, &stat) || stat.is_32_bit)
		return EASE_UNSAFE;
	if (!thread_is_stoppable(&stat))
		return EASE_NEEDLESS;
	if (stat.state != 'S')
		return stat.state == 'R' ? EASE_RUNNING : stat.state == 'T' ? EASE_WAITS_ON : EASE_UNSAFE;
	enum thread_activity activity = thread_locate(files, &call, &registers);
	return activity == THREAD_BLOCKED    ? ease_of_call(files, &call, &registers)
	       : activity == THREAD_RUNNABLE ? EASE_RUNNING
					     : EASE_UNSAFE;
}
