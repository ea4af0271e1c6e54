#include "ptrace/hidden_call.h"

#include "base/alloc.h"
#include "base/text.h"
#include "proc/field.h"
#include "proc/memory.h"
#include "ptrace/call_effects.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum { WORD = sizeof(uint64_t), FRAME_ALIGNMENT = 16 };

static bool frame_has(const uint8_t *frame, const struct registers *registers)
{
	for (int reg = 0; reg < host_arch->register_count; reg++)
		if (memcmp(frame + host_arch->signal_frame_offset(reg), &registers->value[reg], WORD) != 0)
			return false;
	return true;
}

/*
 * A thread that has just left a handler has the registers of the call that the signal ended, and its EINTR is
 * true. The signal's frame then lies just below SP. At its top is a frame record, which any deeper call
 * overwrites. Until one does, a stop's EINTR passes for a handler's: the program has come through that once,
 * whereas a call that is repeated after a handler could sleep for good.
 */
static bool may_have_left_handler(const struct stop *stop)
{
	enum { FRAME_LIMIT_BYTES = 16 << 10 };
	const struct registers *registers = &stop->state.registers;
	uint64_t sp = registers->value[REGISTER_SP] / FRAME_ALIGNMENT * FRAME_ALIGNMENT, record[2];
	if (!memory_read(stop->tid, sp - sizeof record, record, sizeof record) ||
	    record[0] != registers->value[REGISTER_FP] ||
	    record[1] != registers->value[host_arch->link_register])
		return false;
	uint8_t below[FRAME_LIMIT_BYTES];
	size_t size = sizeof below;
	/* The stack may end sooner. */
	while (size && !memory_read(stop->tid, sp - size, below, size))
		size -= MIN(size, MIN_PAGE_BYTES - (sp - size) % MIN_PAGE_BYTES);
	for (size_t at = 0; at + SIGNAL_CONTEXT_BYTES <= size; at += FRAME_ALIGNMENT)
		if (frame_has(below + at, registers))
			return true;
	return false;
}

/* Otherwise a stop does not make these calls fail. */
static bool cannot_store_time_left(const struct stop *stop)
{
	char personality[12] = "";
	return syscall_stop_cost(&stop->state.call, stop->state.registers.value[REGISTER_SP], false) !=
		       COST_NOTHING ||
	       (proc_read_field(stop->tid, "personality", "", personality, sizeof personality) &&
		strtoul(personality, NULL, 16) & STICKY_TIMEOUTS);
}

/* A handler on an alternate stack leaves no frame here, but what it leaves for an argument is seldom of any
 * use. */
static bool suits_call(const struct stop *stop, uint64_t argument)
{
	enum syscall_kind kind = stop->state.call.kind;
	if (kind == CALL_ppoll || kind == CALL_pselect6)
		return cannot_store_time_left(stop);
	const char *special = kind == CALL_epoll_pwait || kind == CALL_epoll_pwait2 ? "anon_inode:[eventpoll]"
			      : kind == CALL_io_uring_enter                         ? "anon_inode:[io_uring]"
										    : NULL;
	if (!special && syscall_descriptor_use(kind) == USE_NONE && kind != CALL_splice &&
	    kind != CALL_fstatfs)
		return true;
	char link[64], name[32] = "";
	snprintf(link, sizeof link, "/proc/%d/fd/%d", stop->tid, (int)argument);
	if (readlink(link, name, sizeof name - 1) <= 0)
		return false;
	if (special)
		return text_equal(name, special);
	/* Of the calls on a terminal, only the ioctl that drains it fails for a stop. */
	bool is_file = *name == '/' &&
		       (kind == CALL_ioctl || !text_starts(name, "/dev/") || text_starts(name, "/dev/shm/"));
	return is_file || text_starts(name, "socket:") || (kind == CALL_splice && text_starts(name, "pipe:"));
}

/*
 * The kernel still has the argument, but shows it only at some kinds of stop, which it tells apart by the
 * siginfo that the tracer may set. Setting the call's number, for /proc to show it, would overwrite it on
 * recent kernels.
 */
static bool read_first_argument(pid_t tid, uint64_t *argument)
{
	enum { INFO_SECCOMP = 3 };
	struct {
		uint8_t operation;
		uint64_t pc, sp, number, first_argument;
	} info = { 0 };
	siginfo_t own;
	if (ptrace(PTRACE_GETSIGINFO, tid, 0, &own) ||
	    ptrace(PTRACE_SETSIGINFO, tid, 0,
		   &(siginfo_t){ .si_signo = own.si_signo, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 }))
		return false;
	ptrace((enum __ptrace_request)GET_SYSCALL_INFO, tid, sizeof info, &info);
	ptrace(PTRACE_SETSIGINFO, tid, 0, &own);
	*argument = info.first_argument;
	return info.operation == INFO_SECCOMP;
}

/* A handler must not get the borrowed siginfo, as it would if pidprof were killed meanwhile. */
bool hidden_call_find_argument(struct stop *stop)
{
	uint64_t argument, *known = &stop->state.call.arguments[0];
	if (*known == UNKNOWN_ARGUMENT && !stop_signal_is_handled(stop) && !may_have_left_handler(stop) &&
	    read_first_argument(stop->tid, &argument) && suits_call(stop, argument))
		*known = argument;
	return *known != UNKNOWN_ARGUMENT;
}

void hidden_call_rewind(struct stop *stop, int number, int code)
{
	struct thread_state *state = &stop->state;
	host_arch->hidden_calls->place(
		&stop->regset, state->registers.value[REGISTER_PC] - host_arch->syscall_instruction_bytes,
		state->call.arguments[0], number);
	host_arch->write_regset(stop->tid, &stop->regset);
	state->registers.value[REGISTER_RESULT] = (uint64_t)-code;
}

/* Whether a handler ends a call with ERESTARTSYS depends on SA_RESTART, which is not shown. Such a call goes
 * on, as if the signal had come before it. */
void hidden_call_yield_to_handler(struct stop *stop)
{
	struct thread_state *state = &stop->state;
	int64_t code = -stop_call_result(stop);
	bool yields = stop->by_job_control ? code == ERESTARTNOHAND
					   : (code == ERESTARTNOHAND || code == ERESTART_RESTARTBLOCK) &&
						     stop_signal_is_handled(stop);
	if (!yields)
		return;
	state->registers.value[REGISTER_RESULT] = (uint64_t)-EINTR;
	host_arch->hidden_calls->place(&stop->regset, state->registers.value[REGISTER_PC], (uint64_t)-EINTR,
				       state->call.number);
	host_arch->write_regset(stop->tid, &stop->regset);
}

void hidden_call_enter_afresh(const struct stop *stop)
{
	const struct thread_state *state = &stop->state;
	struct regset regset = stop->regset;
	host_arch->hidden_calls->place(&regset, state->registers.value[REGISTER_PC], state->call.arguments[0],
				       state->call.number);
	host_arch->write_regset(stop->tid, &regset);
	host_arch->hidden_calls->set_number(stop->tid, state->call.number);
}
