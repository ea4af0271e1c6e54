/* arm64. Only this folder, and the list of CPUs in arch/arch.c, include it. */
#pragma once

#include "arch/arch.h"

extern const struct arch arm64_arch;

/* A rule has no room for all the registers of a signal frame, so those that unwinding needs come first. */
enum {
	ARM64_LR = REGISTER_FIRST_OTHER,
	ARM64_X19,
	ARM64_X1 = ARM64_X19 + 10,
	ARM64_REGISTER_COUNT = ARM64_X1 + 18
};

/* The machine's numbers, which a regset, a signal frame, DWARF and perf events all share. */
enum { MACHINE_CALL_NUMBER = 8, MACHINE_FP = 29, MACHINE_LR, MACHINE_SP, MACHINE_PC, MACHINE_PSTATE };

#define ARM64_REGISTER(x)                                                                                    \
	((x) == 0            ? REGISTER_RESULT                                                               \
	 : (x) < 19          ? ARM64_X1 - 1 + (x)                                                            \
	 : (x) < MACHINE_FP  ? ARM64_X19 - 19 + (x)                                                          \
	 : (x) == MACHINE_FP ? REGISTER_FP                                                                   \
	 : (x) == MACHINE_LR ? ARM64_LR                                                                      \
	 : (x) == MACHINE_SP ? REGISTER_SP                                                                   \
			     : REGISTER_PC)

enum { ARM64_INSTRUCTION_BYTES = 4, ARM64_SIGNAL_REGISTERS_AT = 312 };

#define ARM64_SVC 0xd4000001U

/* arch.h says what each of these does. They are in regset.c, */
bool arm64_read_regset(pid_t tid, struct regset *regset);
bool arm64_write_regset(pid_t tid, const struct regset *regset);
struct thread_state arm64_decode_regset(const struct regset *regset);
void arm64_set_call_result(pid_t tid, struct regset *regset, int64_t result);
enum compat_call arm64_compat_call(pid_t tid, const struct regset *regset);
extern const struct hidden_calls arm64_hidden_calls;

/* in trampoline.c, */
extern const uint8_t arm64_trampoline[TRAMPOLINE_BYTES];
bool arm64_enter_trampoline(pid_t tid, const struct regset *regset, int restart, uint64_t trampoline,
			    const struct system_call *call, struct trampoline_entry *entry);

/* and in instruction.c. */
struct instruction arm64_decode(const uint8_t *code, size_t size);
struct instruction arm64_decode_ending_call(const uint8_t code[CALL_LIMIT_BYTES]);
bool arm64_is_sigreturn(const uint8_t *code, size_t size);
bool arm64_is_goroutine_exit(const uint8_t before[CALL_LIMIT_BYTES],
			     const uint8_t code[SIGRETURN_LIMIT_BYTES]);
bool arm64_is_outermost_call(const uint8_t *code, size_t size);
bool arm64_is_clone(const uint8_t *code, size_t size);
uint64_t arm64_plt_got_entry(const uint8_t *code, size_t size, uint64_t address);
bool arm64_next_variable(struct variable_scan *scan, struct variable_use *use);
