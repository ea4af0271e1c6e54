#include "arch/x86_64/x86_64.h"

#include "base/alloc.h"

#include <elf.h>

static const uint8_t dwarf_numbers[X86_REGISTER_COUNT] = {
	[RAX] = 0,  [RDX] = 1,  [RCX] = 2,  [RBX] = 3,  [RSI] = 4,  [RDI] = 5,
	[RBP] = 6,  [RSP] = 7,  [R8] = 8,   [R9] = 9,   [R10] = 10, [R11] = 11,
	[R12] = 12, [R13] = 13, [R14] = 14, [R15] = 15, [RIP] = 16,
};

static const uint8_t perf_numbers[X86_REGISTER_COUNT] = {
	[RAX] = 0,  [RBX] = 1,  [RCX] = 2,  [RDX] = 3,  [RSI] = 4,  [RDI] = 5,
	[RBP] = 6,  [RSP] = 7,  [RIP] = 8,  [R8] = 16,  [R9] = 17,  [R10] = 18,
	[R11] = 19, [R12] = 20, [R13] = 21, [R14] = 22, [R15] = 23,
};

static const char *const syscall_names[] = {
#include "arch/x86_64/syscall_names.inc"
};

static int32_t signal_frame_offset(int reg)
{
	enum { IN_UCONTEXT = 40 };
	static const int places[X86_REGISTER_COUNT] = {
		[R8] = 0,   [R9] = 1,   [R10] = 2,  [R11] = 3,  [R12] = 4,  [R13] = 5,
		[R14] = 6,  [R15] = 7,  [RDI] = 8,  [RSI] = 9,  [RBP] = 10, [RBX] = 11,
		[RDX] = 12, [RAX] = 13, [RCX] = 14, [RSP] = 15, [RIP] = 16,
	};
	return IN_UCONTEXT + places[reg] * (int)sizeof(uint64_t);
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
	.pthread = { .glibc_keys = 0x510,
		     .glibc_first_keys = 0x310,
		     .glibc_id = 0x2d0,
		     .glibc_cancel_state = 0x308,
		     .musl_id = 0x30,
		     .musl_join_state = 0x38,
		     .old_musl_id = 0x38,
		     .glibc_mutex_bytes = 40 },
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
	.is_outermost_call = x86_is_outermost_call,
	.syscall_instruction_bytes = X86_SYSCALL_BYTES,
	.is_clone = x86_is_clone,
	.plt_got_entry = x86_plt_got_entry,
	.next_variable = x86_next_variable,
};
