/* Reading arm64's code and registers, on any CPU. The encodings are the GNU assembler's. */
#include "unit.h"

#include "arch/arm64/arm64.h"
#include "base/alloc.h"
#include "base/random.h"

#include <elf.h>
#include <errno.h>

TEST(arm64_instructions_are_decoded)
{
	static const struct {
		uint32_t code;
		struct instruction expected;
	} cases[] = {
		{ 0xa9bd7bfd,
		  { OP_SAVE, REGISTER_FP, -48, .second = ARM64_LR, -48 } }, /* stp x29, x30, [sp, -48]! */
		{ 0xa8c37bfd,
		  { OP_RESTORE, REGISTER_FP, 0, .second = ARM64_LR, 48 } }, /* ldp x29, x30, [sp], 48 */
		{ 0xa94153f3,
		  { OP_RESTORE, ARM64_X19, 16, .second = ARM64_X19 + 1 } },    /* ldp x19, x20, [sp, 16] */
		{ 0xf81e0ffe, { OP_SAVE, ARM64_LR, -32, .sp_change = -32 } },  /* str x30, [sp, -32]! */
		{ 0xf84207fe, { OP_RESTORE, ARM64_LR, .sp_change = 32 } },     /* ldr x30, [sp], 32 */
		{ 0xf94033e4, { OP_RESTORE, ARM64_X1 + 3, .operand = 96 } },   /* ldr x4, [sp, 96] */
		{ 0xadbe27e8, { OP_SAVE, .operand = -64, .sp_change = -64 } }, /* stp q8, q9, [sp, -64]! */
		{ 0x6dbf27e8, { OP_SAVE, .operand = -16, .sp_change = -16 } }, /* stp d8, d9, [sp, -16]! */
		{ 0xb9400bf3, { OP_RESTORE, .operand = 8 } },                  /* ldr w19, [sp, 8] */
		{ 0xd14007ff, { OP_ADD_TO_SP, .operand = -4096 } },            /* sub sp, sp, 1, lsl 12 */
		{ 0x910083ff, { OP_ADD_TO_SP, .operand = 32 } },               /* add sp, sp, 32 */
		{ 0x910043fd, { OP_FP_FROM_SP, .operand = 16 } },              /* add x29, sp, 16 */
		{ 0xd10103bf, { OP_SP_FROM_FP, .operand = -64 } },             /* sub sp, x29, 64 */
		{ 0x9100005f, { .operation = OP_SP_UNKNOWN } },                /* mov sp, x2 */
		{ 0xcb2c63ff, { .operation = OP_SP_UNKNOWN } },                /* sub sp, sp, x12 */
		{ 0x927cec1f, { .operation = OP_SP_UNKNOWN } },                /* and sp, x0, -16 */
		{ 0x043f57ff, { .operation = OP_SP_UNKNOWN } },                /* addvl sp, sp, -1 */
		{ 0xf10043ff, { .operation = OP_OTHER } },                     /* cmp sp, 16 */
		{ 0xf9400420, { .operation = OP_OTHER } },                     /* ldr x0, [x1, 8] */
		{ 0x97fffffe, { OP_CALL, .operand = -12 } },                   /* bl .-8 */
		{ 0x14000004, { OP_JUMP, .operand = 12 } },                    /* b .+16 */
		{ 0x54000041, { OP_BRANCH, .operand = 4 } },                   /* b.ne .+8 */
		{ 0xb4ffffe0, { OP_BRANCH, .operand = -8 } },                  /* cbz x0, .-4 */
		{ 0x37180061, { OP_BRANCH, .operand = 8 } },                   /* tbnz w1, 3, .+12 */
		{ 0xd63f0040, { .operation = OP_CALL_INDIRECT } },             /* blr x2 */
		{ 0xd73f0843, { .operation = OP_CALL_INDIRECT } },             /* blraa x2, x3 */
		{ 0xd65f03c0, { .operation = OP_RETURN } },                    /* ret */
		{ 0xd65f0bff, { .operation = OP_RETURN } },                    /* retaa */
		{ 0xd61f0220, { .operation = OP_RETURN } },                    /* br x17 */
		{ 0xd61f0060, { OP_JUMP_INDIRECT, .reg = ARM64_X1 + 2 } },     /* br x3 */
		{ 0xd65f0080, { OP_JUMP_INDIRECT, .reg = ARM64_X1 + 3 } },     /* ret x4 */
		{ 0xd503233f, { .operation = OP_OTHER } },                     /* paciasp */
		{ 0xd4207d00, { .operation = OP_HALT } },                      /* brk 1000 */
		{ 0x00000000, { .operation = OP_HALT } },                      /* udf 0 */
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct instruction expected = cases[i].expected,
				   found = arm64_arch.decode((const uint8_t *)&cases[i].code,
							     sizeof cases[i].code);
		expected.length = ARM64_INSTRUCTION_BYTES;
		assert_memory_equal(&found, &expected, sizeof found);
	}
}

TEST(arm64_variables_are_followed_from_their_page)
{
	static const uint32_t code[] = {
		0xf0000002, /* adrp x2, 0x3000 */
		0x91040041, /* add x1, x2, 0x100 */
		0xb9400443, /* ldr w3, [x2, 4] */
		0xf9400820, /* ldr x0, [x1, 16] */
		0xf9400c42, /* ldr x2, [x2, 24] */
		0xf9400045, /* ldr x5, [x2] */
		0xd65f03c0, /* ret */
	}, stub[] = { 0xf0000010, 0xf9401611 };
	struct variable_scan scan = { (const uint8_t *)code, sizeof code, .address = 0x50088 };
	struct variable_use use;
	for (const uint64_t *expected = (uint64_t[]){ 0x53100, 0x53004, 0x53110, 0x53018, 0 }; *expected;
	     expected++)
		assert_true(arm64_arch.next_variable(&scan, &use) && use.address == *expected);
	assert_false(arm64_arch.next_variable(&scan, &use));
	assert_int_equal(arch_first_variable_read(&arm64_arch, (const uint8_t *)code, sizeof code, 0x50088),
			 0x53110);
	assert_int_equal(arm64_arch.plt_got_entry((const uint8_t *)stub, sizeof stub, 0x9e0), 0x3028);
}

TEST(any_word_is_an_arm64_instruction_with_known_registers)
{
	uint64_t random = 1;
	for (int i = 0; i < 200000; i++) {
		uint32_t word = (uint32_t)random_below(&random, UINT32_MAX);
		struct instruction found = arm64_arch.decode((const uint8_t *)&word, sizeof word);
		assert_in_range(found.reg, 0, ARM64_REGISTER_COUNT - 1);
		assert_in_range(found.second, 0, ARM64_REGISTER_COUNT - 1);
		arch_first_variable_read(&arm64_arch, (const uint8_t *)&word, sizeof word, 0);
	}
}

TEST(a_hidden_call_is_inferred_from_the_code_around_pc)
{
	const uint8_t *svc = (const uint8_t *)&(uint32_t){ ARM64_SVC }, other[4] = { 0 };
	struct regset regset = { { 7, 8, [MACHINE_CALL_NUMBER] = 22, [MACHINE_PC] = 0x1000 } };
	struct thread_state restarting = arch_of_elf_machine(EM_AARCH64)->decode_regset(&regset),
			    running = restarting;
	arm64_arch.hidden_calls->infer(&running, other, other);
	assert_int_equal(running.call.number, NO_SYSCALL);
	arm64_arch.hidden_calls->infer(&restarting, other, svc);
	assert_true(restarting.call.kind == CALL_epoll_pwait && restarting.call.arguments[0] == 7);
	assert_int_equal(restarting.registers.value[REGISTER_PC], 0x1004);
	assert_int_equal(restarting.registers.value[REGISTER_RESULT], -ERESTARTSYS);

	arm64_arch.hidden_calls->place(&regset, 0x1004, (uint64_t)-EINTR, 22);
	struct thread_state failed = arm64_arch.decode_regset(&regset);
	arm64_arch.hidden_calls->infer(&failed, svc, other);
	assert_true(failed.call.arguments[0] == UNKNOWN_ARGUMENT && failed.call.arguments[1] == 8);
	assert_int_equal(failed.registers.value[REGISTER_RESULT], -EINTR);
}
