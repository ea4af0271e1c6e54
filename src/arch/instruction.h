/* An instruction, reduced to what it does to control flow and to the stack pointer. */
#pragma once

#include "arch/registers.h"

#include <stddef.h>

/* How much code the decoders of struct arch look at, on any CPU. */
enum { INSTRUCTION_LIMIT_BYTES = 15, CALL_LIMIT_BYTES = 7, SIGRETURN_LIMIT_BYTES = 9 };

enum operation {
	OP_OTHER,
	OP_PUSH, /* of `reg`, or of something else if that is REGISTER_PC */
	OP_POP,
	OP_LOAD,       /* `reg` = the word at sp + operand */
	OP_SAVE,       /* `reg` and `second` go to sp + operand, and then sp += sp_change */
	OP_RESTORE,    /* they come from there */
	OP_ADD_TO_SP,  /* sp += operand */
	OP_SP_FROM_FP, /* sp = fp + operand */
	OP_FP_FROM_SP, /* fp = sp + operand */
	OP_SP_UNKNOWN, /* alloca, alignment, a switch of stacks */
	OP_LEAVE,      /* sp = fp, and then pop fp */
	OP_CALL,       /* for these three, the operand is relative to the next instruction */
	OP_JUMP,
	OP_BRANCH,
	OP_CALL_INDIRECT,
	OP_JUMP_INDIRECT, /* to the address in `reg`, or in memory if that is REGISTER_PC */
	OP_RETURN,
	OP_HALT, /* also anything that cannot be decoded */
};

struct instruction {
	enum operation operation;
	int reg;
	int32_t operand;
	uint32_t length;
	int second; /* like `reg`, REGISTER_PC if there is none or it is of no interest */
	int32_t sp_change;
};

/* A pass over some code for the static data that it names. That may take several instructions. */
struct variable_scan {
	const uint8_t *code;
	size_t size, at;
	uint64_t address; /* of `code` */
	bool passed_return;
	uint64_t addresses[REGISTER_LIMIT]; /* that the code has put in registers, or 0 */
};

struct variable_use {
	uint64_t address;
	bool is_word_read; /* it loads or compares 64 bits */
};
