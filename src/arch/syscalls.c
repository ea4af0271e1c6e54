#include "arch/syscalls.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

/* Newer than the oldest supported headers. */
enum { CALL_IO_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441, CALL_FUTEX_WAITV = 449 };

const char *syscall_name(int number)
{
	static const char *const names[] = {
#include "syscall_names.inc"
	};
	return number >= 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

int syscall_argument_register(int index)
{
	static const int registers[SYSCALL_ARGUMENTS] = { RDI, RSI, RDX, R10, R8, R9 };
	return registers[index];
}

static bool only_waits(int number)
{
	switch (number) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
	case CALL_EPOLL_PWAIT2:
	case SYS_rt_sigtimedwait:
	case SYS_semop:
	case SYS_semtimedop:
	case SYS_accept:
	case SYS_accept4:
		return true;
	default:
		return false;
	}
}

static bool transfers(int number)
{
	switch (number) {
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_connect:
		return true;
	default:
		return false;
	}
}

/* signal(7) lists the calls that a stop makes fail; transfers do so on sockets with a timeout. */
bool syscall_is_not_restartable(int number)
{
	return transfers(number) || only_waits(number) || number == SYS_io_getevents ||
	       number == SYS_io_pgetevents || number == CALL_IO_URING_ENTER;
}

static bool is_among(int number, const int *numbers, size_t count)
{
	while (count && numbers[count - 1] != number)
		count--;
	return count;
}

/* FUSE and network file systems may answer these with EINTR, and twice does what once does. */
static bool is_idempotent(int number)
{
	static const int calls[] = { SYS_pread64,   SYS_preadv,   SYS_pwrite64,   SYS_pwritev,
				     SYS_stat,      SYS_lstat,    SYS_fstat,      SYS_newfstatat,
				     SYS_statx,     SYS_statfs,   SYS_fstatfs,    SYS_access,
				     SYS_faccessat, SYS_readlink, SYS_readlinkat, SYS_getdents64,
				     SYS_ftruncate };
	return is_among(number, calls, COUNT_OF(calls));
}

/* These store the time left for their restart, and fail with EINTR if that memory is read-only. */
static bool stores_time_left(int number)
{
	return number == SYS_ppoll || number == SYS_select || number == SYS_pselect6;
}

bool syscall_is_repeatable(const struct system_call *call)
{
	bool drains =
		call->number == SYS_ioctl && (uint32_t)call->arguments[1] == TCSBRK && call->arguments[2];
	return syscall_is_not_restartable(call->number) || is_idempotent(call->number) ||
	       stores_time_left(call->number) || drains;
}

bool syscall_i386_is_repeatable(int number)
{
	// clang-format off
	static const int calls[] = {
		3, 4, 145, 146, 378, 379,                /* read and write, with their vector forms */
		187, 239, 313,                           /* sendfile and splice */
		102, 362, 364, 369, 370, 371, 372,       /* socketcall, and its parts as calls of their own */
		337, 345, 417,                           /* recvmmsg and sendmmsg */
		117, 420,                                /* ipc and semtimedop */
		177, 421,                                /* rt_sigtimedwait */
		256, 319, CALL_EPOLL_PWAIT2,             /* epoll_wait */
		142, 308, 309, 413, 414,                 /* select, pselect6 and ppoll */
		247, 385, 416, CALL_IO_URING_ENTER,      /* io_getevents */
	};
	// clang-format on
	return is_among(number, calls, COUNT_OF(calls));
}

static bool is_timed_futex(const struct system_call *call, int operation)
{
	return call->number == SYS_futex && ((int)call->arguments[1] & FUTEX_CMD_MASK) == operation &&
	       call->arguments[3];
}

static bool sleeps_for_a_span(const struct system_call *call)
{
	return call->number == SYS_nanosleep ||
	       (call->number == SYS_clock_nanosleep && !(call->arguments[1] & TIMER_ABSTIME)) ||
	       is_timed_futex(call, FUTEX_WAIT);
}

bool syscall_needs_restart_syscall(const struct system_call *call)
{
	return sleeps_for_a_span(call) || call->number == SYS_poll || is_timed_futex(call, FUTEX_WAIT_BITSET);
}

/* libc passes a copy on the stack. Of a raw call's timeout anywhere else, nothing is known. */
static bool may_be_read_only(uint64_t timeout, uint64_t sp)
{
	return timeout && timeout - (sp - RED_ZONE_BYTES) >= PAGE_BYTES;
}

static enum stop_cost timeout_if(bool restarts)
{
	return restarts ? COST_TIMEOUT : COST_NOTHING;
}

enum stop_cost syscall_stop_cost(const struct system_call *call, uint64_t sp, bool filtered)
{
	const uint64_t *arguments = call->arguments;
	switch (call->number) {
	case SYS_pause:
	case SYS_rt_sigsuspend:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_restart_syscall:
	case SYS_semop:
	case SYS_flock:
	case SYS_msgrcv:
	case SYS_mq_timedreceive:
	case CALL_FUTEX_WAITV:
		return COST_NOTHING;
	case SYS_fcntl:
		return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW ? COST_NOTHING
											  : COST_RESULT;
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return timeout_if(filtered && sleeps_for_a_span(call));
	case SYS_poll:
		return timeout_if(filtered && (int)arguments[2] >= 0);
	case SYS_ppoll:
		return timeout_if(may_be_read_only(arguments[2], sp));
	case SYS_select:
	case SYS_pselect6:
		return timeout_if(may_be_read_only(arguments[4], sp));
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return timeout_if((int)arguments[3] >= 0);
	case CALL_EPOLL_PWAIT2:
	case SYS_semtimedop:
		return timeout_if(arguments[3]);
	case SYS_rt_sigtimedwait:
		return timeout_if(arguments[2]);
	case SYS_accept:
	case SYS_accept4:
		return COST_TIMEOUT;
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return arguments[1] > 1 ? COST_RESULT : timeout_if(arguments[4]);
	case SYS_read:
	case SYS_readv:
		return COST_INPUT;
	case SYS_recvfrom:
		return arguments[3] & MSG_WAITALL ? COST_RESULT : COST_INPUT;
	case SYS_recvmsg:
		return arguments[2] & MSG_WAITALL ? COST_RESULT : COST_INPUT;
	default:
		return COST_RESULT;
	}
}

bool syscall_is_at_risk_while_waking(const struct system_call *call, enum stop_cost cost)
{
	return cost != COST_NOTHING && (syscall_is_not_restartable(call->number) ||
					call->number == SYS_poll || stores_time_left(call->number));
}
