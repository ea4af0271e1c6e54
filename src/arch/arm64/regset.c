/* The registers of a stopped thread, and the system call that they imply. */
#include "arch/arm64/arm64.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { PSTATE_32_BIT = 0x10 };

/* A 32-bit thread's regset is shorter, and has another layout. */
bool arm64_read_regset(pid_t tid, struct regset *regset)
{
	struct iovec buffer = { regset, sizeof *regset };
	if (ptrace(PTRACE_GETREGSET, tid, (uintptr_t)NT_PRSTATUS, &buffer))
		return false;
	if (buffer.iov_len != sizeof *regset)
		*regset = (struct regset){ .words[MACHINE_PSTATE] = PSTATE_32_BIT };
	return true;
}

bool arm64_write_regset(pid_t tid, const struct regset *regset)
{
	struct iovec buffer = { (void *)regset, sizeof *regset };
	return !(regset->words[MACHINE_PSTATE] & PSTATE_32_BIT) &&
	       ptrace(PTRACE_SETREGSET, tid, (uintptr_t)NT_PRSTATUS, &buffer) == 0;
}

struct thread_state arm64_decode_regset(const struct regset *regset)
{
	struct thread_state state = { .call.number = NO_SYSCALL,
				      .in_32_bit_code = regset->words[MACHINE_PSTATE] & PSTATE_32_BIT };
	for (int reg = 0; reg < ARM64_REGISTER_COUNT; reg++)
		register_set(&state.registers, reg, regset->words[arm64_arch.dwarf_numbers[reg]]);
	return state;
}

void arm64_set_call_result(pid_t tid, struct regset *regset, int64_t result)
{
	regset->words[0] = (uint64_t)result;
	arm64_write_regset(tid, regset);
}

/* Only 32-bit code makes such calls, and it is never seen to be in one. */
enum compat_call arm64_compat_call(pid_t tid, const struct regset *regset)
{
	(void)tid, (void)regset;
	return COMPAT_NONE;
}

static bool is_svc(const uint8_t *code)
{
	return memcmp(code, &(uint32_t){ ARM64_SVC }, ARM64_INSTRUCTION_BYTES) == 0;
}

static void infer_call(struct thread_state *state, const uint8_t *before, const uint8_t *at)
{
	uint64_t *values = state->registers.value;
	int number = (int)values[ARM64_REGISTER(MACHINE_CALL_NUMBER)];
	if (state->in_32_bit_code || number < 0 || (!is_svc(before) && !is_svc(at)))
		return;
	state->call = (struct system_call){ arch_syscall_kind(&arm64_arch, number), .number = number };
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		state->call.arguments[i] = values[arm64_arch.syscall_argument_registers[i]];
	if (is_svc(at)) {
		values[REGISTER_PC] += ARM64_INSTRUCTION_BYTES;
		values[REGISTER_RESULT] = (uint64_t)-ERESTARTSYS;
	} else {
		state->call.arguments[0] = UNKNOWN_ARGUMENT;
	}
}

static void place(struct regset *regset, uint64_t pc, uint64_t first, int number)
{
	uint64_t *words = regset->words;
	words[MACHINE_PC] = pc;
	words[0] = first;
	/* The kernel reads only the low half, and the program may count on the rest. */
	if ((int)words[MACHINE_CALL_NUMBER] != number)
		words[MACHINE_CALL_NUMBER] = (uint64_t)number;
}

static bool set_number(pid_t tid, int number)
{
	return ptrace(PTRACE_SETREGSET, tid, (uintptr_t)NT_ARM_SYSTEM_CALL,
		      &(struct iovec){ &number, sizeof number }) == 0;
}

const struct hidden_calls arm64_hidden_calls = { infer_call, place, set_number };
