#include "ptrace/stop.h"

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

void stop_registers(const struct stop *stop, struct registers *registers)
{
	const struct user_regs_struct *u = &stop->user;
	*registers = (struct registers){
		.value = { u->rax, u->rdx, u->rcx, u->rbx, u->rsi, u->rdi, u->rbp, u->rsp, u->r8, u->r9,
			   u->r10, u->r11, u->r12, u->r13, u->r14, u->r15, u->rip },
		.known = (1U << REGISTER_COUNT) - 1,
	};
}

bool stop_broke_wait(const struct stop *stop)
{
	int64_t error = -(int64_t)stop->user.rax;
	return stop_syscall(stop) >= 0 && error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK;
}

struct system_call stop_call(const struct stop *stop)
{
	const struct user_regs_struct *u = &stop->user;
	return (struct system_call){ stop_syscall(stop), { u->rdi, u->rsi, u->rdx, u->r10, u->r8, u->r9 } };
}

bool stop_is_in_64_bit_code(const struct stop *stop)
{
	enum { CODE_SEGMENT_64 = 0x33 };
	return stop->user.cs == CODE_SEGMENT_64;
}
