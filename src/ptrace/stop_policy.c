#include "ptrace/stop_policy.h"

#include "proc/descriptor.h"

struct wait_facts wait_facts_of(struct thread_files *files, char state, const struct system_call *call,
				const struct registers *registers)
{
	if (!files->filtered && syscall_needs_restart_syscall(call) &&
	    clock_now() - files->filter_read_ns > SECOND) {
		files->filtered = thread_has_filter(files->tid);
		files->filter_read_ns = clock_now();
	}
	return (struct wait_facts){ *call,
				    syscall_stop_cost(call, registers->value[REGISTER_SP], files->filtered),
				    state, files->filtered, false };
}

enum stop_risk stop_risk_of_wait(const struct wait_facts *wait)
{
	if (wait->state == 'T')
		return RISK_WAITS_ON;
	if (wait->state != 'S' && wait->state != 'R')
		return RISK_UNSAFE;
	bool is_over = wait->state == 'R' && !syscall_is_at_risk_while_waking(&wait->call, wait->cost);
	enum stop_cost cost = is_over ? COST_NOTHING : wait->cost;
	if (cost == COST_RESULT)
		return RISK_UNSAFE;
	if (cost != COST_NOTHING && !wait->fresh)
		return RISK_RESTARTS_TIMEOUT;
	if (cost == COST_INPUT || (wait->filtered && syscall_needs_restart_syscall(&wait->call)))
		return RISK_RARE_HARM;
	return cost != COST_NOTHING || syscall_is_not_restartable(wait->call.kind) ? RISK_NEEDS_REPAIR
										   : RISK_WAITS_ON;
}

/* Only the descriptor knows whether a read or an accept has a timeout. */
static bool waits_without_limit(const struct thread_files *files, const struct wait_facts *wait)
{
	return (wait->cost == COST_INPUT || wait->call.kind == CALL_accept ||
		wait->call.kind == CALL_accept4) &&
	       descriptor_waits_without_limit(files->process->pid, (int)wait->call.arguments[0]);
}

enum stop_risk stop_risk_read(struct thread_files *files, struct wait_facts *wait)
{
	struct thread_stat stat;
	struct system_call call;
	struct registers registers;
	if (!thread_read_stat(files, &stat) || stat.is_32_bit)
		return RISK_UNSAFE;
	if (!thread_is_stoppable(&stat))
		return RISK_NO_USER_CODE;
	if (stat.state != 'S')
		return stat.state == 'R' ? RISK_NONE
					 : stop_risk_of_wait(&(struct wait_facts){ .state = stat.state });
	enum thread_activity activity = thread_locate(files, &call, &registers);
	if (activity != THREAD_BLOCKED)
		return activity == THREAD_RUNNABLE ? RISK_NONE : RISK_UNSAFE;
	*wait = wait_facts_of(files, stat.state, &call, &registers);
	return waits_without_limit(files, wait) ? RISK_WAITS_ON : stop_risk_of_wait(wait);
}
