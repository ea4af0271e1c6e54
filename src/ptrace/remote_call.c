#include "ptrace/remote_call.h"

#include "base/clock.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STEP_WAIT_NS (2 * SECOND)

enum { SYSCALL_BYTES = 2 };

// clang-format off
const uint8_t trampoline_code[TRAMPOLINE_BYTES] = {
	0x0f, 0x05,			    /* syscall */
	0x58, 0x59, 0x41, 0x5b,		    /* pop rax, rcx, r11 */
	0x5f, 0x5e, 0x5a,		    /* pop rdi, rsi, rdx */
	0x41, 0x5a, 0x41, 0x58, 0x41, 0x59, /* pop r10, r8, r9 */
	0xc2, RED_ZONE_BYTES, 0x00,	    /* ret, and step back over the red zone */
	[TRAMPOLINE_NAME_AT] = 'p', 'i', 'd', 'p', 'r', 'o', 'f',
};
// clang-format on

/* What the trampoline pops. With no kernel to do it, the restart of an interrupted call is written in. */
static bool push_way_back(const struct stop *stop, uint64_t *sp)
{
	const struct user_regs_struct *u = &stop->user;
	uint64_t rax = u->rax, rip = u->rip;
	if (stop_broke_wait(stop)) {
		rax = (int64_t)u->rax == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : u->orig_rax;
		rip -= SYSCALL_BYTES;
	}
	uint64_t frame[] = { rax, u->rcx, u->r11, u->rdi, u->rsi, u->rdx, u->r10, u->r8, u->r9, rip };
	*sp = u->rsp - RED_ZONE_BYTES - sizeof frame;
	struct iovec local = { frame, sizeof frame }, remote = { (void *)*sp, sizeof frame };
	return process_vm_writev(stop->tid, &local, 1, &remote, 1, 0) == sizeof frame;
}

/* The status of the thread's next stop, or 0 if it has died or does not come. A signal stays with it. */
static int resume_and_await(struct hold *hold, const struct stop *stop, enum __ptrace_request how)
{
	if (ptrace(how, stop->tid, 0, 0))
		return 0;
	for (int64_t deadline_ns = clock_now() + STEP_WAIT_NS; clock_now() < deadline_ns;) {
		siginfo_t info = { 0 };
		if (waitid(P_PID, (id_t)stop->tid, &info,
			   WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) ||
		    info.si_pid)
			return info.si_code == CLD_TRAPPED ? info.si_status : 0;
		stopper_sleep(&hold->stopper, MILLISECOND, 0);
	}
	return 0;
}

bool remote_call(struct hold *hold, struct stop *stop, uint64_t trampoline, const struct system_call *call,
		 int64_t *result)
{
	const uint64_t *arguments = call->arguments;
	struct user_regs_struct user = stop->user;
	uint64_t sp;
	/* Without TRACESYSGOOD, pidprof's death at a system call stop would leave a real SIGTRAP. */
	if (!push_way_back(stop, &sp) || ptrace(PTRACE_SETOPTIONS, stop->tid, 0, PTRACE_O_TRACESYSGOOD))
		return false;
	user.rsp = sp;
	user.rip = trampoline;
	user.rax = (unsigned)call->number;
	user.orig_rax = ~0ULL;
	user.rdi = arguments[0], user.rsi = arguments[1], user.rdx = arguments[2];
	user.r10 = arguments[3], user.r8 = arguments[4], user.r9 = arguments[5];
	if (ptrace(PTRACE_SETREGS, stop->tid, 0, &user))
		return false;

	int status = resume_and_await(hold, stop, PTRACE_SYSCALL);
	if (status == SYSCALL_TRAP)
		status = resume_and_await(hold, stop, PTRACE_SYSCALL);
	bool made = status == SYSCALL_TRAP && ptrace(PTRACE_GETREGS, stop->tid, 0, &user) == 0;
	*result = (int64_t)user.rax;
	/* Back to the kind of stop that it began in, from which the kernel restarts a call or delivers a
	 * signal. */
	if (made)
		status = ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0)
				 ? 0
				 : resume_and_await(hold, stop, PTRACE_CONT);
	if (!status) {
		/* It is left to the trampoline; ending the hold lets it go. */
		stop->phase = STOP_UNWANTED;
		return false;
	}
	ptrace(PTRACE_SETREGS, stop->tid, 0, &stop->user);
	stop_note_cause(stop, status);
	return made;
}
