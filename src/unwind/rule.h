/*
 * A rule turns a frame's registers into its caller's. Every source of unwind information is
 * reduced to this form once for each address, so that a sample costs only a few loads a frame.
 */
#pragma once

#include "unwind/stack_copy.h"

enum { RULE_STEP_LIMIT = 24, NO_REGISTER = 0xff };

/* A step's input is a slot: a register of the frame, or STEP_SLOT(i) for the result of the earlier step i. */
#define STEP_SLOT(index) (REGISTER_LIMIT + (index))

struct rule_step {
	uint8_t from, to; /* `to` is the caller's register that gets the result, if any */
	bool load;        /* the result is the word at from + offset, rather than that sum */
	int32_t offset;
};

struct rule {
	register_mask kept; /* the registers whose values pass unchanged to the caller */
	uint32_t count;
	struct rule_step steps[RULE_STEP_LIMIT];
};

enum rule_status {
	RULE_NONE, /* no usable table covers the address */
	RULE_FOUND,
	RULE_OUTERMOST, /* the table says that the frame has no caller */
	RULE_IRREGULAR, /* the table's expression does more than add constants and load */
};

static inline struct rule rule_empty(const struct arch *arch)
{
	return (struct rule){ .kept = arch->callee_saved };
}

/* Returns the step's slot, or -1 if the rule is full, `from` is -1 or the offset is too large. */
int rule_add(struct rule *rule, int to, int from, int64_t offset, bool load);

/* Fails, leaving the registers alone, unless it finds the caller's SP and PC. */
must_check bool rule_apply(const struct rule *rule, struct registers *registers, struct stack_copy *stack);

bool rule_reads(const struct rule *rule, int reg);

struct rule rule_of_signal_frame(const struct arch *arch);
struct rule rule_of_frame_pointer(void);

/* Adds the steps of a return that is made with SP at `offset` from the register `base`. */
void rule_add_return(struct rule *rule, const struct arch *arch, int base, int64_t offset);
