/* A system call of the target's. Numbers differ between CPUs, so code tells calls apart by their kind. */
#pragma once

#include <stdint.h>

enum { SYSCALL_ARGUMENTS = 6, NO_SYSCALL = -1 };

/* The kernel's private results for a call that it will begin again. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

/* The calls that pidprof treats specially or makes the target run, in strcmp's order. */
// clang-format off
#define SYSCALL_KINDS(X) \
	X(accept) X(accept4) X(access) X(bpf) X(clock_nanosleep) X(close) X(connect) X(epoll_pwait) \
	X(epoll_pwait2) X(epoll_wait) X(faccessat) X(fallocate) X(fcntl) X(flock) X(fstat) X(fstatfs) \
	X(ftruncate) X(futex) X(futex_waitv) X(getdents64) X(getrandom) X(io_getevents) \
	X(io_pgetevents) X(io_uring_enter) X(ioctl) X(lstat) X(madvise) X(memfd_create) X(mmap) X(mq_timedreceive) \
	X(msgrcv) X(nanosleep) X(newfstatat) X(pause) X(poll) X(ppoll) X(pread64) X(preadv) X(preadv2) \
	X(pselect6) X(pwrite64) X(pwritev) X(pwritev2) X(read) X(readlink) X(readlinkat) X(readv) \
	X(recvfrom) X(recvmmsg) X(recvmsg) X(restart_syscall) X(rt_sigsuspend) X(rt_sigtimedwait) \
	X(select) X(semop) X(semtimedop) X(sendfile) X(sendmmsg) X(sendmsg) X(sendto) X(splice) X(stat) \
	X(statfs) X(statx) X(wait4) X(waitid) X(write) X(writev)
// clang-format on

#define SYSCALL_ENUMERATOR(name) CALL_##name,
enum syscall_kind { CALL_OTHER, SYSCALL_KINDS(SYSCALL_ENUMERATOR) SYSCALL_KIND_COUNT };

struct system_call {
	enum syscall_kind kind;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	int number; /* as the target's CPU has it, or NO_SYSCALL */
};
