/* x86-64. Only this folder, and the list of CPUs in arch/arch.c, include it. */
#pragma once

#include "arch/arch.h"

extern const struct arch x86_64_arch;

// clang-format off
enum {
	RIP = REGISTER_PC, RSP = REGISTER_SP, RBP = REGISTER_FP, RAX = REGISTER_RESULT,
	RDX = REGISTER_FIRST_OTHER, RCX, RBX, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, X86_REGISTER_COUNT
};
// clang-format on

/* The kernel's user_regs_struct, which the headers of another CPU do not have. */
struct x86_regset {
	uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, orig_rax;
	uint64_t rip, cs, flags, rsp, ss, fs_base, gs_base, ds, es, fs, gs;
};

enum { X86_RED_ZONE_BYTES = 128, X86_SYSCALL_BYTES = 2 };

/* arch.h says what each of these does. They are in regset.c, */
bool x86_read_regset(pid_t tid, struct regset *regset);
bool x86_write_regset(pid_t tid, const struct regset *regset);
struct thread_state x86_decode_regset(const struct regset *regset);
void x86_set_call_result(pid_t tid, struct regset *regset, int64_t result);
enum compat_call x86_compat_call(pid_t tid, const struct regset *regset);

/* in injected_code.c, */
extern const uint8_t x86_trampoline[TRAMPOLINE_BYTES];
bool x86_enter_trampoline(pid_t tid, const struct regset *regset, int restart, uint64_t trampoline,
			  const struct system_call *call, struct trampoline_entry *entry);
bool x86_plan_detour(const uint8_t code[DETOUR_BYTES], uint64_t address, uint64_t to, struct detour *detour);

/* and in instruction.c. */
struct instruction x86_decode(const uint8_t *code, size_t size);
struct instruction x86_decode_ending_call(const uint8_t code[CALL_LIMIT_BYTES]);
bool x86_is_sigreturn(const uint8_t *code, size_t size);
bool x86_is_goroutine_exit(const uint8_t before[CALL_LIMIT_BYTES], const uint8_t code[SIGRETURN_LIMIT_BYTES]);
bool x86_is_outermost_call(const uint8_t *code, size_t size);
bool x86_is_clone(const uint8_t *code, size_t size);
uint64_t x86_plt_got_entry(const uint8_t *code, size_t size, uint64_t address);
bool x86_next_variable(struct variable_scan *scan, struct variable_use *use);
