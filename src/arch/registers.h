/* The x86-64 registers that unwinding uses, in DWARF's numbering. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP, REGISTER_COUNT };

enum {
	CALLEE_SAVED = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
	RED_ZONE_BYTES = 128,
	PAGE_BYTES = 4096,
};

/* A thread that is read where it lies shows only some of its registers. */
struct registers {
	uint64_t value[REGISTER_COUNT];
	uint32_t known;
};

static inline bool register_known(const struct registers *registers, int reg)
{
	return registers->known >> reg & 1;
}

static inline void register_set(struct registers *registers, int reg, uint64_t value)
{
	registers->value[reg] = value;
	registers->known |= 1U << reg;
}
