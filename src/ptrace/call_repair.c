#include "ptrace/call_repair.h"

#include "proc/descriptor.h"
#include "proc/thread.h"
#include "ptrace/call_effects.h"
#include "ptrace/hidden_call.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/socket.h>

static enum compat_call compat_call_of(const struct stop *stop)
{
	return host_arch->compat_call(stop->tid, &stop->regset);
}

static bool is_native(const struct stop *stop, enum syscall_kind kind)
{
	return stop->state.call.kind == kind && compat_call_of(stop) == COMPAT_NONE;
}

static bool is_hidden(const struct stop *stop)
{
	return host_arch->hidden_calls && stop->rerun != RERUN_REPLAY_INSIDE;
}

/* With ERESTARTNOHAND the call is repeated unless a signal handler runs, when EINTR is its true result. */
static bool repeat(struct stop *stop, int code)
{
	if (!is_hidden(stop)) {
		host_arch->set_call_result(stop->tid, &stop->regset, -code);
		stop->state.registers.value[REGISTER_RESULT] = (uint64_t)-code;
		return true;
	}
	/* A stopped job cannot replay the call, and its EINTR is what it would have had without pidprof. */
	if (stop->by_job_control || !hidden_call_find_argument(stop))
		return false;
	hidden_call_rewind(stop, stop->state.call.number, code);
	return true;
}

static bool is_repeatable(const struct stop *stop)
{
	enum compat_call compat = compat_call_of(stop);
	return compat == COMPAT_NONE ? syscall_is_repeatable(&stop->state.call) : compat == COMPAT_REPEATABLE;
}

bool call_must_avoid_restart_syscall(const struct stop *stop)
{
	enum compat_call compat = compat_call_of(stop);
	bool is_in_it = compat == COMPAT_NONE ? stop->state.call.kind == CALL_restart_syscall
					      : compat == COMPAT_RESTART_SYSCALL;
	return !stop->by_job_control && !is_in_it && thread_has_filter(stop->tid);
}

/* recvmmsg returns the messages that it has, and keeps the interruption as the next call's error. */
static bool cut_batch_short(const struct stop *stop)
{
	const uint64_t *arguments = stop->state.call.arguments;
	return stop_call_result(stop) > 0 && stop_call_result(stop) < (uint32_t)arguments[2] &&
	       !(arguments[3] & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE)) &&
	       is_native(stop, CALL_recvmmsg);
}

static bool find_first_argument(struct stop *stop)
{
	return !is_hidden(stop) || hidden_call_find_argument(stop);
}

enum rerun call_repair(struct stop *stop)
{
	const struct system_call *call = &stop->state.call;
	int64_t error = -stop_call_result(stop);
	if (call->number < 0)
		return RERUN_NONE;
	/* Shared memory gives back all that it had allocated, before Linux 6.11. */
	if (error == EINTR && is_native(stop, CALL_fallocate))
		return repeat(stop, ERESTARTNOHAND) ? RERUN_ENTERING : RERUN_NONE;
	/* The verifier gives up, and loaders try only a few times. */
	if (error == EAGAIN && is_native(stop, CALL_bpf) && find_first_argument(stop) &&
	    (int)call->arguments[0] == BPF_PROG_LOAD)
		return repeat(stop, ERESTARTNOINTR) ? RERUN_ENTERING : RERUN_NONE;
	/* Only an interrupted sleep stores the time left, so only that finds the memory read-only. */
	bool sleep_faulted =
		error == EFAULT && (is_native(stop, CALL_nanosleep) || is_native(stop, CALL_clock_nanosleep));
	if (sleep_faulted || (error == EINTR && is_repeatable(stop)) ||
	    (error == ERESTART_RESTARTBLOCK && call_must_avoid_restart_syscall(stop)))
		return repeat(stop, ERESTARTNOHAND) && is_hidden(stop) ? RERUN_REPLAY_ENTERING : RERUN_NONE;
	if (is_hidden(stop) && stop_broke_wait(stop) && syscall_needs_restart_syscall(call) &&
	    call_must_avoid_restart_syscall(stop))
		return RERUN_REPLAY_ENTERING;
	if (cut_batch_short(stop) && find_first_argument(stop))
		descriptor_clear_error(stop->pid, (int)call->arguments[0]);
	return RERUN_NONE;
}

/* A long transfer checks for signals after each page, and returns what it has done. */
static bool was_cut_short(const struct stop *stop)
{
	enum syscall_kind kind = stop->state.call.kind;
	int64_t result = stop_call_result(stop);
	bool has_length =
		kind == CALL_read || kind == CALL_write || kind == CALL_sendto || kind == CALL_getrandom;
	return has_length && result > 0 && result % MIN_PAGE_BYTES == 0 &&
	       (uint64_t)result < stop->state.call.arguments[kind == CALL_getrandom ? 1 : 2];
}

bool call_is_disturbed_by_stops(const struct stop *stop)
{
	return stop->state.call.number >= 0 &&
	       (stop->was_run_whole || cut_batch_short(stop) || was_cut_short(stop));
}
