#include "ptrace/remote_call.h"

#include "proc/memory.h"
#include "ptrace/hidden_call.h"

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

static bool enter_trampoline(const struct stop *stop, uint64_t trampoline, struct system_call call,
			     struct trampoline_entry *entry)
{
	call.number = arch_syscall_number(host_arch, call.kind);
	if (call.number == NO_SYSCALL ||
	    !host_arch->enter_trampoline(stop->tid, &stop->regset, call_to_restart(stop), trampoline, &call,
					 entry))
		return false;
	struct iovec local = { entry->saved, entry->saved_bytes },
		     remote = remote_range(entry->sp, entry->saved_bytes);
	/* Without TRACESYSGOOD, pidprof's death at a system call stop would leave a real SIGTRAP. */
	return process_vm_writev(stop->tid, &local, 1, &remote, 1, 0) == (ssize_t)entry->saved_bytes &&
	       ptrace(PTRACE_SETOPTIONS, stop->tid, 0, PTRACE_O_TRACESYSGOOD) == 0 &&
	       host_arch->write_regset(stop->tid, &entry->regset);
}

static bool has_hidden_wait(const struct stop *stop)
{
	return host_arch->hidden_calls && stop_broke_wait(stop);
}

/*
 * Only a replay tells how the kernel means to restart a hidden call. False if a signal came first, or if the
 * call has ended: it may have been an exec, or have set up a seccomp filter.
 */
static bool learn_restart(struct hold *hold, struct stop *stop)
{
	if (!has_hidden_wait(stop) || stop_call_result(stop) != -ERESTARTSYS)
		return true;
	stopper_replay(&hold->stopper, stop);
	return stop->phase == STOP_HELD && !stop->signal && !stop->by_job_control && stop_broke_wait(stop);
}

static void leave_trampoline(struct hold *hold, struct stop *stop, struct trampoline_entry *entry, int status)
{
	stop_note_cause(stop, status);
	if (entry->lost_type)
		ptrace(PTRACE_SETREGSET, stop->tid, (uintptr_t)entry->lost_type,
		       &(struct iovec){ entry->lost, entry->lost_bytes });
	if (!has_hidden_wait(stop)) {
		host_arch->write_regset(stop->tid, &stop->regset);
		return;
	}
	hidden_call_rewind(stop, call_to_restart(stop), (int)-stop_call_result(stop));
	hidden_call_yield_to_handler(stop);
	if (stop_broke_wait(stop))
		stopper_replay(&hold->stopper, stop);
}

bool remote_call(struct hold *hold, struct stop *stop, uint64_t trampoline, const struct system_call *call,
		 int64_t *result)
{
	struct trampoline_entry entry;
	if (!learn_restart(hold, stop) || !enter_trampoline(stop, trampoline, *call, &entry))
		return false;
	int status = stopper_step(&hold->stopper, stop, PTRACE_SYSCALL);
	if (status == SYSCALL_TRAP)
		status = stopper_step(&hold->stopper, stop, PTRACE_SYSCALL);
	struct regset after = { 0 };
	bool made = status == SYSCALL_TRAP && host_arch->read_regset(stop->tid, &after);
	*result = (int64_t)host_arch->decode_regset(&after).registers.value[REGISTER_RESULT];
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
	leave_trampoline(hold, stop, &entry, status);
	return made;
}
