/* Decodes x86-64 instructions just far enough to follow control flow and the stack pointer. */
#pragma once

#include "arch/registers.h"

#include <stddef.h>

enum { INSTRUCTION_LIMIT_BYTES = 15, CALL_LIMIT_BYTES = 7, SIGRETURN_LIMIT_BYTES = 9 };

enum operation {
	OP_OTHER,
	OP_PUSH, /* of `reg`, or of something else if that is RIP */
	OP_POP,
	OP_ADD_TO_SP,  /* sp += operand */
	OP_SP_FROM_BP, /* sp = bp + operand */
	OP_BP_FROM_SP, /* bp = sp + operand */
	OP_SP_UNKNOWN, /* alloca, alignment, a switch of stacks */
	OP_LEAVE,
	OP_CALL, /* for these three, the operand is relative to the next instruction */
	OP_JUMP,
	OP_BRANCH,
	OP_CALL_INDIRECT,
	OP_JUMP_INDIRECT,
	OP_RETURN,
	OP_HALT, /* also anything that cannot be decoded */
};

struct instruction {
	enum operation operation;
	int reg;
	int32_t operand;
	uint32_t length;
};

struct instruction instruction_decode(const uint8_t *code, size_t size);

/* The call that ends these bytes; OP_OTHER if none does. */
struct instruction instruction_ending_call(const uint8_t code[CALL_LIMIT_BYTES]);

/* Does the code begin with the rt_sigreturn call that signal handlers return to? */
bool code_is_sigreturn(const uint8_t *code, size_t size);

/* Is `code`, which follows the byte `before`, the place in runtime.goexit that a goroutine returns to? */
bool code_is_goroutine_exit(uint8_t before, const uint8_t code[SIGRETURN_LIMIT_BYTES]);

/* Does the code hold `xor %ebp, %ebp`, with which the ABI marks a stack's outermost frame? */
bool code_clears_frame_pointer(const uint8_t *code, size_t size);

/* Where a signal frame keeps a register, from the stack pointer at the sigreturn call. */
int32_t signal_frame_offset(int reg);

/* The slot that the PLT stub at `address` jumps through, or 0. */
uint64_t plt_slot(const uint8_t *code, size_t size, uint64_t address);

/* The first static variable that the code at `address` loads or compares with a constant, or 0. */
uint64_t first_variable_read(const uint8_t *code, size_t size, uint64_t address);

/* Is this a system call, and then the test that tells a new thread from its parent? */
bool code_is_after_clone(const uint8_t *code, size_t size);
