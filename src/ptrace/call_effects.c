#include "ptrace/call_effects.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>

enum { URING_EXTENDED_ARGUMENT = 1 << 3 };

static bool only_waits(enum syscall_kind kind)
{
	switch (kind) {
	case CALL_epoll_wait:
	case CALL_epoll_pwait:
	case CALL_epoll_pwait2:
	case CALL_rt_sigtimedwait:
	case CALL_semop:
	case CALL_semtimedop:
	case CALL_accept:
	case CALL_accept4:
		return true;
	default:
		return false;
	}
}

static bool transfers(enum syscall_kind kind)
{
	switch (kind) {
	case CALL_read:
	case CALL_readv:
	case CALL_preadv2:
	case CALL_recvfrom:
	case CALL_recvmsg:
	case CALL_recvmmsg:
	case CALL_write:
	case CALL_writev:
	case CALL_pwritev2:
	case CALL_sendto:
	case CALL_sendmsg:
	case CALL_sendmmsg:
	case CALL_sendfile:
	case CALL_splice:
	case CALL_connect:
		return true;
	default:
		return false;
	}
}

/* signal(7) lists the calls that a stop makes fail; transfers do so on sockets with a timeout. */
bool syscall_is_not_restartable(enum syscall_kind kind)
{
	return transfers(kind) || only_waits(kind) || kind == CALL_io_getevents ||
	       kind == CALL_io_pgetevents || kind == CALL_io_uring_enter;
}

/* FUSE and network file systems may answer these with EINTR, and twice does what once does. */
static bool is_idempotent(enum syscall_kind kind)
{
	static const enum syscall_kind calls[] = {
		CALL_pread64,   CALL_preadv,     CALL_pwrite64,   CALL_pwritev,    CALL_stat,     CALL_lstat,
		CALL_fstat,     CALL_newfstatat, CALL_statx,      CALL_statfs,     CALL_fstatfs,  CALL_access,
		CALL_faccessat, CALL_readlink,   CALL_readlinkat, CALL_getdents64, CALL_ftruncate
	};
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (calls[i] == kind)
			return true;
	return false;
}

/* These store the time left for their restart, and fail with EINTR if that memory is read-only. */
static bool stores_time_left(enum syscall_kind kind)
{
	return kind == CALL_ppoll || kind == CALL_select || kind == CALL_pselect6;
}

bool syscall_is_repeatable(const struct system_call *call)
{
	bool drains =
		call->kind == CALL_ioctl && (uint32_t)call->arguments[1] == TCSBRK && call->arguments[2];
	return syscall_is_not_restartable(call->kind) || is_idempotent(call->kind) ||
	       stores_time_left(call->kind) || drains;
}

static bool is_timed_futex(const struct system_call *call, int operation)
{
	return call->kind == CALL_futex && ((int)call->arguments[1] & FUTEX_CMD_MASK) == operation &&
	       call->arguments[3];
}

static bool sleeps_for_a_span(const struct system_call *call)
{
	return call->kind == CALL_nanosleep ||
	       (call->kind == CALL_clock_nanosleep && !(call->arguments[1] & TIMER_ABSTIME)) ||
	       is_timed_futex(call, FUTEX_WAIT);
}

bool syscall_needs_restart_syscall(const struct system_call *call)
{
	return sleeps_for_a_span(call) || call->kind == CALL_poll || is_timed_futex(call, FUTEX_WAIT_BITSET);
}

/* libc passes a copy on the stack. Of a raw call's timeout anywhere else, nothing is known. */
static bool may_be_read_only(uint64_t timeout, uint64_t sp)
{
	return timeout && timeout - (sp - host_arch->red_zone_bytes) >= MIN_PAGE_BYTES;
}

static enum stop_cost timeout_if(bool restarts)
{
	return restarts ? COST_TIMEOUT : COST_NOTHING;
}

enum stop_cost syscall_stop_cost(const struct system_call *call, uint64_t sp, bool filtered)
{
	const uint64_t *arguments = call->arguments;
	switch (call->kind) {
	case CALL_pause:
	case CALL_rt_sigsuspend:
	case CALL_wait4:
	case CALL_waitid:
	case CALL_restart_syscall:
	case CALL_semop:
	case CALL_flock:
	case CALL_msgrcv:
	case CALL_mq_timedreceive:
	case CALL_futex_waitv:
		return COST_NOTHING;
	case CALL_fcntl:
		return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW ? COST_NOTHING
											  : COST_RESULT;
	case CALL_futex:
	case CALL_nanosleep:
	case CALL_clock_nanosleep:
		return timeout_if(filtered && sleeps_for_a_span(call));
	case CALL_poll:
		return timeout_if(filtered && (int)arguments[2] >= 0);
	case CALL_ppoll:
		return timeout_if(may_be_read_only(arguments[2], sp));
	case CALL_select:
	case CALL_pselect6:
		return timeout_if(may_be_read_only(arguments[4], sp));
	case CALL_epoll_wait:
	case CALL_epoll_pwait:
		return timeout_if((int)arguments[3] >= 0);
	case CALL_epoll_pwait2:
	case CALL_semtimedop:
		return timeout_if(arguments[3]);
	case CALL_rt_sigtimedwait:
		return timeout_if(arguments[2]);
	case CALL_accept:
	case CALL_accept4:
		return COST_TIMEOUT;
	case CALL_io_getevents:
	case CALL_io_pgetevents:
		return arguments[1] > 1 ? COST_RESULT : timeout_if(arguments[4]);
	/* One that has submitted requests returns their number, early. Only an extended argument has a
	 * timeout. */
	case CALL_io_uring_enter:
		return (uint32_t)arguments[1] || (uint32_t)arguments[2] > 1
			       ? COST_RESULT
			       : timeout_if(arguments[3] & URING_EXTENDED_ARGUMENT);
	case CALL_read:
	case CALL_readv:
		return COST_INPUT;
	case CALL_recvfrom:
		return arguments[3] & MSG_WAITALL ? COST_RESULT : COST_INPUT;
	case CALL_recvmsg:
		return arguments[2] & MSG_WAITALL ? COST_RESULT : COST_INPUT;
	default:
		return COST_RESULT;
	}
}

bool syscall_is_at_risk_while_waking(const struct system_call *call, enum stop_cost cost)
{
	return cost != COST_NOTHING && (syscall_is_not_restartable(call->kind) || call->kind == CALL_poll ||
					stores_time_left(call->kind));
}
