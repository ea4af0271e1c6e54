#include "ptrace/remote_call.h"

#include "proc/memory.h"

#include <sys/ptrace.h>

/* If pidprof dies, no kernel will restart the call that the stop interrupted, so the trampoline must. */
static int call_to_restart(const struct stop *stop)
{
	if (!stop_broke_wait(stop))
		return NO_SYSCALL;
	return stop_call_result(stop) == -ERESTART_RESTARTBLOCK
		       ? arch_syscall_number(host_arch, CALL_restart_syscall)
		       : stop->state.call.number;
}

static bool enter_trampoline(const struct stop *stop, uint64_t trampoline, struct system_call call)
{
	call.number = arch_syscall_number(host_arch, call.kind);
	struct trampoline_entry entry =
		host_arch->enter_trampoline(&stop->regset, call_to_restart(stop), trampoline, &call);
	size_t size = entry.saved_count * sizeof *entry.saved;
	struct iovec local = { entry.saved, size }, remote = remote_range(entry.sp, size);
	/* Without TRACESYSGOOD, pidprof's death at a system call stop would leave a real SIGTRAP. */
	return call.number != NO_SYSCALL &&
	       process_vm_writev(stop->tid, &local, 1, &remote, 1, 0) == (ssize_t)size &&
	       ptrace(PTRACE_SETOPTIONS, stop->tid, 0, PTRACE_O_TRACESYSGOOD) == 0 &&
	       host_arch->write_regset(stop->tid, &entry.regset);
}

bool remote_call(struct hold *hold, struct stop *stop, uint64_t trampoline, const struct system_call *call,
		 int64_t *result)
{
	if (!enter_trampoline(stop, trampoline, *call))
		return false;
	int status = stopper_step(&hold->stopper, stop, PTRACE_SYSCALL);
	if (status == SYSCALL_TRAP)
		status = stopper_step(&hold->stopper, stop, PTRACE_SYSCALL);
	struct stop after = *stop;
	bool made = status == SYSCALL_TRAP && stop_read_registers(&after);
	*result = stop_call_result(&after);
	/* Back to the kind of stop that it began in, from which the kernel restarts a call or delivers a
	 * signal. */
	if (made)
		status = ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0)
				 ? 0
				 : stopper_step(&hold->stopper, stop, PTRACE_CONT);
	if (!status) {
		/* It is left to the trampoline; ending the hold lets it go. */
		stop->phase = STOP_UNWANTED;
		return false;
	}
	host_arch->write_regset(stop->tid, &stop->regset);
	stop_note_cause(stop, status);
	return made;
}
