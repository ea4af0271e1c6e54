#include "target/syscalls.h"

#include "base/alloc.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Newer than the oldest supported headers. */
enum { CALL_IO_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441 };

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

bool syscall_only_waits(int number)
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
bool syscall_is_fragile(int number)
{
	return transfers(number) || syscall_only_waits(number) || number == SYS_io_getevents ||
	       number == SYS_io_pgetevents || number == CALL_IO_URING_ENTER;
}

/* FUSE and network file systems may answer these with EINTR, and twice does what once does. */
static bool is_idempotent(int number)
{
	static const int calls[] = { SYS_pread64,   SYS_preadv,   SYS_pwrite64,   SYS_pwritev,
				     SYS_stat,      SYS_lstat,    SYS_fstat,      SYS_newfstatat,
				     SYS_statx,     SYS_statfs,   SYS_fstatfs,    SYS_access,
				     SYS_faccessat, SYS_readlink, SYS_readlinkat, SYS_getdents64 };
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (calls[i] == number)
			return true;
	return false;
}

bool syscall_is_repeatable(const struct system_call *call)
{
	bool drains =
		call->number == SYS_ioctl && (uint32_t)call->arguments[1] == TCSBRK && call->arguments[2];
	return syscall_is_fragile(call->number) || is_idempotent(call->number) || drains;
}

bool syscall_ignores_stop(const struct system_call *call)
{
	switch (call->number) {
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_poll:
	case SYS_ppoll:
	case SYS_select:
	case SYS_pselect6:
	case SYS_pause:
	case SYS_rt_sigsuspend:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_restart_syscall:
	case SYS_semop:
		return true;
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return (int)call->arguments[3] < 0;
	case SYS_rt_sigtimedwait:
		return !call->arguments[2];
	default:
		return false;
	}
}
