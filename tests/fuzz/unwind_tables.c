/*
 * Walks a stack through one function. The input is a byte of choices; then, each after its size, the
 * function's CFI program, its code, and damage to the table; and last, damage to the table's index.
 */
#include "../unit/array_space.h"
#include "../unit/tiny_elf.h"
#include "fuzz.h"
#include "unwind/unwinder.h"

enum { USE_DEBUG_FRAME = 1, USE_INDEX = 2, LOSE_FILE = 4, HIDE_REGISTERS = 8, PC_SHIFT = 4 };
enum { BIAS = 0x500000, STACK = 0x700000, STACK_WORDS = 64, FUNCTION_BYTES = 256 };

static void build_module(struct tiny_elf *elf, int choices, struct input input)
{
	enum tiny_section tables = choices & USE_DEBUG_FRAME ? TINY_DEBUG_FRAME : TINY_EH_FRAME;
	struct input program = take(&input, take_byte(&input)), code = take(&input, take_byte(&input));
	tiny_add_frames(elf, tables, tiny_address(TINY_TEXT), FUNCTION_BYTES, program.bytes, program.size);
	/* Traps keep walks through the code short. */
	memset(elf->pages[TINY_TEXT], 0xcc, TINY_PAGE_BYTES);
	tiny_append(elf, TINY_TEXT, code.bytes, code.size);
	if (choices & USE_INDEX)
		tiny_index_frames(elf);
	damage(elf->pages[tables], take(&input, take_byte(&input)));
	damage(elf->pages[TINY_EH_FRAME_HDR], input);
	tiny_finish(elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct modules modules;
	if (!modules.items)
		modules_init(&modules);
	struct input input = { bytes, size };
	int choices = take_byte(&input);
	struct tiny_elf elf = { 0 };
	build_module(&elf, choices, input);

	uint64_t function = BIAS + tiny_address(TINY_TEXT), words[STACK_WORDS];
	for (uint64_t i = 0; i < STACK_WORDS; i++)
		words[i] = i % 3 == 2 ? STACK + 8 * (i * 7 % STACK_WORDS) : function + i + 5;
	struct registers registers = { 0 };
	for (int reg = 0; !(choices & HIDE_REGISTERS) && reg < host_arch->register_count; reg++)
		register_set(&registers, reg, reg % 2 ? (uint64_t)reg : STACK + 8 * (uint64_t)reg);
	register_set(&registers, REGISTER_PC, function + (uint64_t)(choices >> PC_SHIFT));
	register_set(&registers, REGISTER_SP, STACK);

	const struct array_mapping mappings[] = {
		{ choices & LOSE_FILE ? ARRAY_LOST_FILE : ARRAY_FILE, BIAS, elf.pages, sizeof elf.pages },
		{ ARRAY_DATA, STACK, words, sizeof words },
	};
	struct space space = space_of_arrays(mappings, COUNT_OF(mappings), &modules);
	scoped(stack_copy_deinit) struct stack_copy copy = { 0 };
	stack_copy_take(&copy, &space, (struct span[STACK_PARTS]){ { STACK, STACK + sizeof words } });
	scoped(unwind_cache_deinit) struct unwind_cache cache;
	unwind_cache_init(&cache);
	scoped_vec struct native_stack stack = { 0 };
	unwind(&cache, &space, &registers, &copy, &stack);
	EXPECT(stack.frames.count > 0);
	/* Each return address takes up stack, so a longer walk has gone round in a circle. */
	EXPECT(!stack.omitted);

	space_deinit(&space);
	module_vec retired = modules_retire(&modules, true);
	modules_release(&modules, &retired);
	return 0;
}
