#include "arch/x86_64/x86_64.h"

#include "base/alloc.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <sys/ucontext.h>

static const uint8_t dwarf_numbers[X86_REGISTER_COUNT] = {
	[RAX] = 0,  [RDX] = 1,  [RCX] = 2,  [RBX] = 3,  [RSI] = 4,  [RDI] = 5,
	[RBP] = 6,  [RSP] = 7,  [R8] = 8,   [R9] = 9,   [R10] = 10, [R11] = 11,
	[R12] = 12, [R13] = 13, [R14] = 14, [R15] = 15, [RIP] = 16,
};

static const uint8_t perf_numbers[X86_REGISTER_COUNT] = {
	[RAX] = PERF_REG_X86_AX,  [RDX] = PERF_REG_X86_DX,  [RCX] = PERF_REG_X86_CX,
	[RBX] = PERF_REG_X86_BX,  [RSI] = PERF_REG_X86_SI,  [RDI] = PERF_REG_X86_DI,
	[RBP] = PERF_REG_X86_BP,  [RSP] = PERF_REG_X86_SP,  [R8] = PERF_REG_X86_R8,
	[R9] = PERF_REG_X86_R9,   [R10] = PERF_REG_X86_R10, [R11] = PERF_REG_X86_R11,
	[R12] = PERF_REG_X86_R12, [R13] = PERF_REG_X86_R13, [R14] = PERF_REG_X86_R14,
	[R15] = PERF_REG_X86_R15, [RIP] = PERF_REG_X86_IP,
};

static const char *const syscall_names[] = {
#include "syscall_names.inc"
};

static int32_t signal_frame_offset(int reg)
{
	static const int places[X86_REGISTER_COUNT] = {
		[RAX] = REG_RAX, [RDX] = REG_RDX, [RCX] = REG_RCX, [RBX] = REG_RBX, [RSI] = REG_RSI,
		[RDI] = REG_RDI, [RBP] = REG_RBP, [RSP] = REG_RSP, [R8] = REG_R8,   [R9] = REG_R9,
		[R10] = REG_R10, [R11] = REG_R11, [R12] = REG_R12, [R13] = REG_R13, [R14] = REG_R14,
		[R15] = REG_R15, [RIP] = REG_RIP,
	};
	return (int32_t)(offsetof(ucontext_t, uc_mcontext.gregs) + (size_t)places[reg] * sizeof(greg_t));
}

static struct registers registers_at_entry(uint64_t function, uint64_t frame_record, uint64_t caller_fp)
{
	struct registers registers = { 0 };
	register_set(&registers, RIP, function);
	register_set(&registers, RSP, frame_record + sizeof caller_fp);
	register_set(&registers, RBP, caller_fp);
	return registers;
}

const struct arch x86_64_arch = {
	.elf_machine = EM_X86_64,
	.vector_regset = NT_X86_XSTATE,
	.relocation_jump_slot = R_X86_64_JUMP_SLOT,
	.relocation_global_data = R_X86_64_GLOB_DAT,
	.relocation_absolute = R_X86_64_64,

	.register_count = X86_REGISTER_COUNT,
	.dwarf_numbers = dwarf_numbers,
	.perf_numbers = perf_numbers,
	.callee_saved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
	.red_zone_bytes = X86_RED_ZONE_BYTES,
	.call_push_bytes = sizeof(uint64_t),
	.signal_frame_offset = signal_frame_offset,
	.registers_at_entry = registers_at_entry,
	.pthread = { .glibc_self = 0x10,
		     .glibc_flag = 0x18,
		     .glibc_id = 0x2d0,
		     .musl_id = 0x30,
		     .old_musl_id = 0x38 },
	.go_vdso_sp_register = R12,

	.syscall_names = syscall_names,
	.syscall_count = COUNT_OF(syscall_names),
	.syscall_argument_registers = { RDI, RSI, RDX, R10, R8, R9 },

	.read_regset = x86_read_regset,
	.write_regset = x86_write_regset,
	.decode_regset = x86_decode_regset,
	.set_call_result = x86_set_call_result,
	.compat_call = x86_compat_call,

	.trampoline = x86_trampoline,
	.enter_trampoline = x86_enter_trampoline,
	.plan_detour = x86_plan_detour,

	.decode = x86_decode,
	.decode_ending_call = x86_decode_ending_call,
	.is_sigreturn = x86_is_sigreturn,
	.is_goroutine_exit = x86_is_goroutine_exit,
	.clears_frame_pointer = x86_clears_frame_pointer,
	.syscall_instruction_bytes = X86_SYSCALL_BYTES,
	.is_clone = x86_is_clone,
	.plt_got_entry = x86_plt_got_entry,
	.first_variable_read = x86_first_variable_read,
};
