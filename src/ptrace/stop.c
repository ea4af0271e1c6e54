#include "ptrace/stop.h"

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

bool stop_read_registers(struct stop *stop)
{
	if (!host_arch->read_regset(stop->tid, &stop->regset))
		return false;
	stop->state = host_arch->decode_regset(&stop->regset);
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
