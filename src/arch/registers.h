/* The registers that unwinding uses. Four have the same number on every CPU; each CPU numbers its others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	REGISTER_PC,
	REGISTER_SP,
	REGISTER_FP,
	REGISTER_RESULT, /* of a function or a system call */
	REGISTER_FIRST_OTHER,
	REGISTER_LIMIT = 33,
};

typedef uint64_t register_mask;
#define REGISTER_BIT(reg) ((register_mask)1 << (reg))

/* /proc shows only some of a blocked thread's registers, so each has a bit in `known`. */
struct registers {
	uint64_t value[REGISTER_LIMIT];
	register_mask known;
};

static inline bool register_known(const struct registers *registers, int reg)
{
	return registers->known >> reg & 1;
}

static inline void register_set(struct registers *registers, int reg, uint64_t value)
{
	registers->value[reg] = value;
	registers->known |= REGISTER_BIT(reg);
}
