#include "ptrace/call_repair.h"

#include "proc/descriptor.h"
#include "proc/thread.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/bpf.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { GET_SYSCALL_INFO = 0x420e, I386_RESTART_SYSCALL = 0 };

/* 64-bit code can make such calls too, with int 0x80. */
static bool is_i386_call(const struct stop *stop)
{
	struct {
		uint32_t operation, architecture;
	} info = { 0 };
	return !stop_is_in_64_bit_code(stop) ||
	       (ptrace((enum __ptrace_request)GET_SYSCALL_INFO, stop->tid, sizeof info, &info) > 0 &&
		info.architecture == AUDIT_ARCH_I386);
}

static bool is_native(const struct stop *stop, int number)
{
	return stop_syscall(stop) == number && !is_i386_call(stop);
}

/* With ERESTARTNOHAND the call is repeated unless a signal handler runs, when EINTR is its true result. */
static void repeat(struct stop *stop, int code)
{
	stop->user.rax = -(unsigned long long)code;
	ptrace(PTRACE_POKEUSER, stop->tid, offsetof(struct user, regs.rax), stop->user.rax);
}

static bool is_repeatable(const struct stop *stop)
{
	struct system_call call = stop_call(stop);
	return is_i386_call(stop) ? syscall_i386_is_repeatable(call.number) : syscall_is_repeatable(&call);
}

/* A seccomp filter that lists only the program's own calls kills it for restart_syscall. */
static bool must_avoid_restart_syscall(const struct stop *stop)
{
	return !stop->by_job_control &&
	       stop_syscall(stop) != (is_i386_call(stop) ? I386_RESTART_SYSCALL : SYS_restart_syscall) &&
	       thread_has_filter(stop->tid);
}

/* recvmmsg returns the messages that it has, and keeps the interruption as the next call's error. */
static bool cut_batch_short(const struct stop *stop)
{
	const struct user_regs_struct *user = &stop->user;
	return user->rax && user->rax < (uint32_t)user->rdx &&
	       !(user->r10 & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE)) && is_native(stop, SYS_recvmmsg);
}

bool call_repair(struct stop *stop)
{
	int64_t error = -(int64_t)stop->user.rax;
	if (stop_syscall(stop) < 0)
		return false;
	/* Shared memory gives back all that it had allocated, before Linux 6.11. */
	if (error == EINTR && is_native(stop, SYS_fallocate)) {
		repeat(stop, ERESTARTNOHAND);
		return true;
	}
	/* The verifier gives up, and loaders try only a few times. */
	if (error == EAGAIN && (int)stop->user.rdi == BPF_PROG_LOAD && is_native(stop, SYS_bpf)) {
		repeat(stop, ERESTARTNOINTR);
		return true;
	}
	/* Only an interrupted sleep stores the time left, so only that finds the memory read-only. */
	bool sleep_faulted =
		error == EFAULT && (is_native(stop, SYS_nanosleep) || is_native(stop, SYS_clock_nanosleep));
	if (sleep_faulted || (error == EINTR && is_repeatable(stop)) ||
	    (error == ERESTART_RESTARTBLOCK && must_avoid_restart_syscall(stop)))
		repeat(stop, ERESTARTNOHAND);
	else if (cut_batch_short(stop))
		descriptor_clear_error(stop->pid, (int)stop->user.rdi);
	return false;
}
