/* Unwinding x86-64 code, with arrays for the module and the stack. */
#include "arch/x86_64/x86_64.h"
#include "unit.h"

#include "array_space.h"
#include "tiny_elf.h"
#include "unwind/unwinder.h"

#include <dwarf.h>

/* DWARF's numbers. */
enum { DX = 1, BX = 3, BP = 6, SP = 7, RETURN = 16 };

/* Each function is a call followed by traps, so that nothing can be learnt from its code. */
enum { FUNCTION_BYTES = 0x40, CALL_BYTES = 5, LEAF = 0x1000, MIDDLE = 0x1040, ROOT = 0x1080, SPARE = 0x10c0 };
enum { BIAS = 0x500000, GENERATED = 0x600000, STACK = 0x700000, STACK_WORDS = 64 };

#define RETURN_TO(function) (BIAS + (function) + CALL_BYTES)
#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((const uint64_t[]){ __VA_ARGS__ }))

struct target {
	struct tiny_elf elf;
	enum array_kind kind;
	enum tiny_section tables;
	bool indexed;
	uint64_t stack[STACK_WORDS];
	struct registers registers;
};

static void set_register(struct target *target, uint64_t dwarf_number, uint64_t value)
{
	register_set(&target->registers, arch_register_of_dwarf(&x86_64_arch, dwarf_number), value);
}

static void target_init(struct target *target, uint64_t address)
{
	*target = (struct target){ .kind = ARRAY_FILE, .tables = TINY_EH_FRAME };
	uint8_t function[FUNCTION_BYTES];
	memset(function, 0xcc, sizeof function);
	memcpy(function, BYTES(0xe8, 0, 0x10, 0, 0));
	for (int start = LEAF; start <= SPARE; start += FUNCTION_BYTES)
		tiny_append(&target->elf, TINY_TEXT, function, sizeof function);
	set_register(target, RETURN, BIAS + address);
	set_register(target, SP, STACK);
}

static void set_code(struct target *target, uint64_t address, const uint8_t *code, size_t size)
{
	memcpy(target->elf.pages[TINY_TEXT] + (address - LEAF), code, size);
}

static void describe(struct target *target, uint64_t function, const uint8_t *program, size_t size)
{
	tiny_add_frames(&target->elf, target->tables, function, FUNCTION_BYTES, program, size);
}

/* Unwinds, and compares each frame's function with those expected. */
static void assert_stack(struct target *target, enum unwind_end end, const uint64_t *functions, size_t count)
{
	describe(target, ROOT, BYTES(DW_CFA_undefined, RETURN));
	if (target->indexed)
		tiny_index_frames(&target->elf);
	tiny_finish(&target->elf);
	static const uint8_t generated[FUNCTION_BYTES];
	const struct array_mapping mappings[] = {
		{ target->kind, BIAS, target->elf.pages, sizeof target->elf.pages },
		{ ARRAY_GENERATED, GENERATED, generated, sizeof generated },
		{ ARRAY_DATA, STACK, target->stack, sizeof target->stack },
	};
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(space_deinit) struct space space = space_of_arrays(mappings, COUNT_OF(mappings), &modules);
	scoped(stack_copy_deinit) struct stack_copy copy = { 0 };
	stack_copy_take(&copy, &space, (struct span[STACK_PARTS]){ { STACK, STACK + sizeof target->stack } });
	scoped(unwind_cache_deinit) struct unwind_cache cache;
	unwind_cache_init(&cache);
	/* The second walk finds its rules in the cache. */
	for (int walk = 0; walk < 2; walk++) {
		scoped_vec struct native_stack stack = { 0 };
		unwind(&cache, &space, &target->registers, &copy, &stack);
		assert_int_equal(stack.frames.count, count);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(code_offset(stack.frames.items[i].code) & -(uint64_t)FUNCTION_BYTES,
					 functions[i]);
		assert_int_equal(stack.end, end);
	}
}

/* The leaf has saved the frame pointer, which its caller's entry needs. */
static void assert_plain_chain(enum array_kind kind, enum tiny_section tables, bool indexed)
{
	struct target target;
	target_init(&target, LEAF + 8);
	target.kind = kind;
	target.tables = tables;
	target.indexed = indexed;
	describe(&target, LEAF,
		 BYTES(DW_CFA_advance_loc | 8, DW_CFA_def_cfa_offset, 24, DW_CFA_offset | BP, 2,
		       DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 8));
	describe(&target, MIDDLE, BYTES(DW_CFA_def_cfa, BP, 16));
	target.stack[1] = STACK + 8 * 20;
	target.stack[2] = RETURN_TO(MIDDLE);
	target.stack[21] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, MIDDLE, ROOT));
}

TEST(eh_frame_is_found_by_the_linkers_index)
{
	assert_plain_chain(ARRAY_FILE, TINY_EH_FRAME, true);
}

TEST(eh_frame_is_found_without_an_index)
{
	assert_plain_chain(ARRAY_FILE, TINY_EH_FRAME, false);
}

TEST(eh_frame_of_a_lost_file_is_read_from_memory)
{
	assert_plain_chain(ARRAY_LOST_FILE, TINY_EH_FRAME, true);
}

TEST(debug_frame_serves_where_there_is_no_eh_frame)
{
	assert_plain_chain(ARRAY_FILE, TINY_DEBUG_FRAME, false);
}

TEST(a_register_that_the_table_leaves_out_reaches_the_caller)
{
	struct target target;
	target_init(&target, LEAF);
	describe(&target, LEAF, BYTES(DW_CFA_nop));
	describe(&target, MIDDLE, BYTES(DW_CFA_def_cfa, BX, 8));
	set_register(&target, BX, STACK + 8 * 9);
	target.stack[0] = RETURN_TO(MIDDLE);
	target.stack[9] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, MIDDLE, ROOT));
}

TEST(a_return_address_may_be_in_a_register)
{
	struct target target;
	target_init(&target, LEAF);
	describe(&target, LEAF, BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, RETURN, DX));
	set_register(&target, DX, RETURN_TO(ROOT));
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, ROOT));
}

TEST(a_realigned_frame_is_left_by_its_saved_stack_pointer)
{
	struct target target;
	target_init(&target, LEAF);
	describe(&target, LEAF, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + BP, 0x78, DW_OP_deref));
	set_register(&target, BP, STACK + 8 * 4);
	target.stack[3] = STACK + 8 * 12;
	target.stack[11] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, ROOT));
}

TEST(a_plt_stub_is_left_before_and_after_its_push)
{
	for (uint64_t at = 10; at <= 11; at++) {
		struct target target;
		target_init(&target, LEAF + at);
		describe(&target, LEAF,
			 BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg0 + SP, 8, DW_OP_breg0 + RETURN, 0,
			       DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
			       DW_OP_plus));
		target.stack[at - 10] = RETURN_TO(ROOT);
		assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, ROOT));
	}
}

/* As in OpenSSL's bn_mul_mont. */
TEST(a_frames_size_may_be_in_a_register)
{
	for (enum array_kind kind = ARRAY_FILE; kind <= ARRAY_LOST_FILE; kind++) {
		struct target target;
		target_init(&target, LEAF);
		target.kind = kind;
		target.indexed = true;
		describe(&target, LEAF,
			 BYTES(DW_CFA_def_cfa_expression, 10, DW_OP_breg0 + SP, 8, DW_OP_breg0 + DX, 0,
			       DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 8));
		set_register(&target, DX, 5);
		target.stack[6] = STACK + 8 * 30;
		target.stack[30] = RETURN_TO(ROOT);
		assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, ROOT));
	}
}

/* As Intel's compiler writes it. */
TEST(a_register_may_be_saved_at_an_aligned_address)
{
	struct target target;
	target_init(&target, LEAF);
	describe(&target, LEAF,
		 BYTES(DW_CFA_def_cfa_offset, 72, DW_CFA_expression, BX, 5, DW_OP_lit16, DW_OP_minus,
		       DW_OP_const1s, (uint8_t)-32, DW_OP_and));
	describe(&target, MIDDLE, BYTES(DW_CFA_def_cfa, BX, 8));
	target.stack[4] = STACK + 8 * 20;
	target.stack[8] = RETURN_TO(MIDDLE);
	target.stack[20] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, MIDDLE, ROOT));
}

TEST(a_signal_frame_leads_to_the_interrupted_instruction)
{
	struct target target;
	target_init(&target, LEAF);
	describe(&target, LEAF, BYTES(DW_CFA_nop));
	describe(&target, MIDDLE, BYTES(DW_CFA_nop));
	set_code(&target, SPARE, BYTES(0xb8, 15, 0, 0, 0, 0x0f, 0x05));
	target.stack[0] = BIAS + SPARE;
	target.stack[1 + x86_64_arch.signal_frame_offset(REGISTER_PC) / 8] = BIAS + MIDDLE;
	target.stack[1 + x86_64_arch.signal_frame_offset(REGISTER_SP) / 8] = STACK + 8 * 50;
	target.stack[50] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, SPARE, MIDDLE, ROOT));
}

TEST(code_without_tables_is_followed_to_its_return)
{
	struct target target;
	target_init(&target, LEAF);
	set_code(&target, LEAF, BYTES(0x48, 0x83, 0xc4, 0x10, 0x5b, 0xc3)); /* add $16, %rsp; pop %rbx; ret */
	describe(&target, MIDDLE, BYTES(DW_CFA_def_cfa, BX, 8));
	target.stack[0] = RETURN_TO(SPARE); /* left by an earlier call */
	target.stack[2] = STACK + 8 * 9;
	target.stack[3] = RETURN_TO(MIDDLE);
	target.stack[9] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, MIDDLE, ROOT));
}

TEST(generated_code_is_left_by_its_frame_pointer)
{
	struct target target;
	target_init(&target, GENERATED - BIAS);
	set_register(&target, BP, STACK + 8 * 6);
	target.stack[7] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(GENERATED, ROOT));
}

TEST(a_blocked_threads_frame_pointer_is_worked_out_from_the_prologue)
{
	struct target target;
	target_init(&target, LEAF + 8);
	/* push %rbp; mov %rsp, %rbp; sub $32, %rsp */
	set_code(&target, LEAF, BYTES(0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x20));
	describe(&target, LEAF, BYTES(DW_CFA_def_cfa, BP, 16));
	target.stack[5] = RETURN_TO(ROOT);
	assert_stack(&target, UNWIND_REACHED_ROOT, WORDS(LEAF, ROOT));
}

/* Every register is known, and an ordinary entry would find a caller. */
static void assert_walk_ends_at_leaf(enum unwind_end end, const uint8_t *program, size_t size)
{
	struct target target;
	target_init(&target, LEAF);
	target.registers.known = UINT64_MAX;
	describe(&target, LEAF, program, size);
	target.stack[0] = RETURN_TO(SPARE);
	target.stack[1] = RETURN_TO(ROOT);
	assert_stack(&target, end, WORDS(LEAF));
}

TEST(a_walk_says_why_it_ended)
{
	assert_walk_ends_at_leaf(UNWIND_LEFT_COPY, BYTES(DW_CFA_def_cfa_offset, 0x80, 0x20));
	assert_walk_ends_at_leaf(UNWIND_LEFT_CODE, BYTES(DW_CFA_def_cfa_offset, 64));
	struct target target;
	target_init(&target, LEAF);
	describe(&target, LEAF, BYTES(DW_CFA_def_cfa, BX, 8));
	assert_stack(&target, UNWIND_NEEDS_REGISTERS, WORDS(LEAF));
}

TEST(an_expression_that_loops_ends_the_walk)
{
	assert_walk_ends_at_leaf(UNWIND_LOST, BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff));
}

TEST(expressions_that_would_crash_libunwind_are_refused)
{
	/* INT64_MIN / -1 */
	assert_walk_ends_at_leaf(UNWIND_LOST, BYTES(DW_CFA_def_cfa_expression, 7, DW_OP_lit1, DW_OP_const1u,
						    63, DW_OP_shl, DW_OP_const1s, 0xff, DW_OP_div));
	assert_walk_ends_at_leaf(UNWIND_LOST, BYTES(DW_CFA_register, BX, 0xff, 0xff, 0xff, 0x7f));
	assert_walk_ends_at_leaf(UNWIND_LOST, BYTES(DW_CFA_register, BX, 100));
}

TEST(a_table_that_would_exhaust_memory_is_refused)
{
	assert_walk_ends_at_leaf(UNWIND_LOST, BYTES(DW_CFA_undefined, 0x80, 0x80, 0x80, 0x01));
	uint8_t program[100];
	memset(program, DW_CFA_remember_state, sizeof program);
	assert_walk_ends_at_leaf(UNWIND_LOST, program, sizeof program);
}
