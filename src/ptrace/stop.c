#include "ptrace/stop.h"

#include "proc/field.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum stop_event stop_event_of(int code, int status)
{
	if (code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED)
		return EVENT_EXIT;
	if (code != CLD_TRAPPED)
		return EVENT_NONE;
	return status == SYSCALL_TRAP ? EVENT_CALL : status >> 8 ? EVENT_TRAP : EVENT_SIGNAL;
}

void stop_note_cause(struct stop *stop, int status)
{
	bool by_signal = stop_event_of(CLD_TRAPPED, status) == EVENT_SIGNAL;
	stop->signal = by_signal ? status : 0;
	stop->by_job_control = !by_signal && (status & 0xff) != SIGTRAP;
}

/* Code need not be readable, but ptrace reads it all the same. The word before PC may lie in no mapping. */
static void infer_call(struct stop *stop)
{
	uint64_t pc = stop->state.registers.value[REGISTER_PC], step = host_arch->syscall_instruction_bytes;
	errno = 0;
	long code = ptrace(PTRACE_PEEKTEXT, stop->tid, pc - step, 0);
	if (errno)
		code = (long)((uint64_t)ptrace(PTRACE_PEEKTEXT, stop->tid, pc, 0) << 8 * step);
	host_arch->hidden_calls->infer(&stop->state, (const uint8_t *)&code, (const uint8_t *)&code + step);
}

bool stop_read_registers(struct stop *stop)
{
	if (!host_arch->read_regset(stop->tid, &stop->regset))
		return false;
	stop->state = host_arch->decode_regset(&stop->regset);
	if (host_arch->thread_pointer_regset)
		ptrace(PTRACE_GETREGSET, stop->tid, (uintptr_t)host_arch->thread_pointer_regset,
		       &(struct iovec){ &stop->state.thread_pointer, sizeof stop->state.thread_pointer });
	if (host_arch->hidden_calls)
		infer_call(stop);
	return true;
}

size_t stop_read_vectors(const struct stop *stop, uint8_t bytes[VECTOR_REGSET_LIMIT_BYTES])
{
	struct iovec buffer = { .iov_len = VECTOR_REGSET_LIMIT_BYTES };
	buffer.iov_base = bytes;
	return ptrace(PTRACE_GETREGSET, stop->tid, (uintptr_t)host_arch->vector_regset, &buffer)
		       ? 0
		       : buffer.iov_len;
}

bool stop_broke_wait(const struct stop *stop)
{
	int64_t error = -stop_call_result(stop);
	return stop->state.call.number >= 0 && error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK;
}

bool stop_signal_is_handled(const struct stop *stop)
{
	char handled[24];
	return stop->signal &&
	       (!proc_read_field(stop->tid, "status", "\nSigCgt:\t", handled, sizeof handled) ||
		strtoull(handled, NULL, 16) >> (stop->signal - 1) & 1);
}
