#include "arch/arm64/arm64.h"

#include "base/alloc.h"

#include <elf.h>

// clang-format off
static const uint8_t machine_numbers[ARM64_REGISTER_COUNT] = {
	[REGISTER_PC] = MACHINE_PC, [REGISTER_SP] = MACHINE_SP, [REGISTER_FP] = MACHINE_FP, [REGISTER_RESULT] = 0,
	[ARM64_LR] = MACHINE_LR,
	[ARM64_X19] = 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
	[ARM64_X1] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18,
};
// clang-format on

static const char *const syscall_names[] = {
#include "arch/arm64/syscall_names.inc"
};

static int32_t signal_frame_offset(int reg)
{
	return ARM64_SIGNAL_REGISTERS_AT + machine_numbers[reg] * (int)sizeof(uint64_t);
}

const struct arch arm64_arch = {
	.elf_machine = EM_AARCH64,
	.vector_regset = NT_PRFPREG,
	.thread_pointer_regset = NT_ARM_TLS,
	.relocation_jump_slot = R_AARCH64_JUMP_SLOT,
	.relocation_global_data = R_AARCH64_GLOB_DAT,
	.relocation_absolute = R_AARCH64_ABS64,

	.register_count = ARM64_REGISTER_COUNT,
	.dwarf_numbers = machine_numbers,
	.perf_numbers = machine_numbers,
	.callee_saved = REGISTER_BIT(REGISTER_FP) | (REGISTER_BIT(ARM64_X1) - REGISTER_BIT(ARM64_X19)),
	.red_zone_bytes = 16, /* the ABI has none, but Go keeps its caller's FP there */
	.link_register = ARM64_LR,
	.signs_return_addresses = true,
	.signal_frame_offset = signal_frame_offset,
	.pthread = { .glibc_keys = 0x310,
		     .glibc_first_keys = 0x110,
		     .glibc_id = 0xd0,
		     .glibc_cancel_state = 0x108,
		     .musl_id = 0x20,
		     .musl_join_state = 0x28,
		     .old_musl_id = 0x38,
		     .below_thread_pointer_limit = MIN_PAGE_BYTES,
		     .glibc_mutex_bytes = 48 },
	.go_vdso_sp_register = ARM64_X19 + 1,

	.syscall_names = syscall_names,
	.syscall_count = COUNT_OF(syscall_names),
	.syscall_argument_registers = { REGISTER_RESULT, ARM64_X1, ARM64_X1 + 1, ARM64_X1 + 2, ARM64_X1 + 3,
					ARM64_X1 + 4 },

	.read_regset = arm64_read_regset,
	.write_regset = arm64_write_regset,
	.decode_regset = arm64_decode_regset,
	.set_call_result = arm64_set_call_result,
	.compat_call = arm64_compat_call,
	.hidden_calls = &arm64_hidden_calls,

	/* There is no detour: an empty function has no padding, and a branch may not reach the stub. */
	.trampoline = arm64_trampoline,
	.trampoline_needs_room = true,
	.enter_trampoline = arm64_enter_trampoline,

	.decode = arm64_decode,
	.decode_ending_call = arm64_decode_ending_call,
	.is_sigreturn = arm64_is_sigreturn,
	.is_goroutine_exit = arm64_is_goroutine_exit,
	.is_outermost_call = arm64_is_outermost_call,
	.syscall_instruction_bytes = ARM64_INSTRUCTION_BYTES,
	.is_clone = arm64_is_clone,
	.plt_got_entry = arm64_plt_got_entry,
	.next_variable = arm64_next_variable,
};
