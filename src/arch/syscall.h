/* A system call of the target's. Numbers differ between CPUs, so code tells calls apart by their kind. */
#pragma once

#include <stdint.h>

enum { SYSCALL_ARGUMENTS = 6, NO_SYSCALL = -1 };

#define UNKNOWN_ARGUMENT UINT64_MAX

/* The kernel's private results for a call that it will begin again. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

/* The calls that pidprof treats specially or makes the target run, in strcmp's order. */
// clang-format off
#define SYSCALL_KINDS(X) \
	X(accept) X(accept4) X(access) X(bpf) X(clock_nanosleep) X(close) X(connect) X(epoll_pwait) \
	X(epoll_pwait2) X(epoll_wait) X(faccessat) X(fallocate) X(fcntl) X(fdatasync) X(flock) X(fstat) \
	X(fstatfs) X(fsync) X(ftruncate) X(futex) X(futex_waitv) X(getdents64) X(getrandom) \
	X(io_getevents) X(io_pgetevents) X(io_uring_enter) X(ioctl) X(lstat) X(madvise) X(memfd_create) \
	X(mmap) X(mq_timedreceive) X(msgrcv) X(nanosleep) X(newfstatat) X(open) X(openat) X(pause) X(poll) \
	X(ppoll) X(pread64) X(preadv) X(preadv2) X(pselect6) X(pwrite64) X(pwritev) X(pwritev2) X(read) \
	X(readlink) X(readlinkat) X(readv) X(recvfrom) X(recvmmsg) X(recvmsg) X(restart_syscall) \
	X(rt_sigsuspend) X(rt_sigtimedwait) X(select) X(semop) X(semtimedop) X(sendfile) X(sendmmsg) \
	X(sendmsg) X(sendto) X(splice) X(stat) X(statfs) X(statx) X(wait4) X(waitid) X(write) X(writev)
// clang-format on

#define SYSCALL_ENUMERATOR(name) CALL_##name,
enum syscall_kind { CALL_OTHER, SYSCALL_KINDS(SYSCALL_ENUMERATOR) SYSCALL_KIND_COUNT };

struct system_call {
	enum syscall_kind kind;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	int number; /* as the target's CPU has it, or NO_SYSCALL */
};

enum descriptor_use { USE_NONE, USE_READ, USE_WRITE, USE_OTHER };

/* What the call does with the descriptor in its first argument, if that is one. */
static inline enum descriptor_use syscall_descriptor_use(enum syscall_kind kind)
{
	switch (kind) {
	case CALL_read:
	case CALL_readv:
	case CALL_pread64:
	case CALL_preadv:
	case CALL_preadv2:
	case CALL_recvfrom:
	case CALL_recvmsg:
	case CALL_recvmmsg:
		return USE_READ;
	case CALL_write:
	case CALL_writev:
	case CALL_pwrite64:
	case CALL_pwritev:
	case CALL_pwritev2:
	case CALL_sendto:
	case CALL_sendmsg:
	case CALL_sendmmsg:
	case CALL_sendfile:
		return USE_WRITE;
	case CALL_accept:
	case CALL_accept4:
	case CALL_connect:
	case CALL_close:
	case CALL_fallocate:
	case CALL_fcntl:
	case CALL_fdatasync:
	case CALL_flock:
	case CALL_fstat:
	case CALL_fsync:
	case CALL_ftruncate:
	case CALL_getdents64:
	case CALL_ioctl:
		return USE_OTHER;
	default:
		return USE_NONE;
	}
}
