/* Unwinding by .eh_frame, with libunwind. */
#pragma once

#include "space/module.h"
#include "unwind/rule.h"

struct eh_frame;

struct eh_frame *eh_frame_create(void);
void eh_frame_destroy(struct eh_frame *eh);

/* Has libunwind step out of `address` once with symbols for values, and records what it does. */
enum rule_status eh_frame_rule(struct eh_frame *eh, const struct module *module, uint64_t address,
			       struct rule *rule);

/* Has libunwind step with the real values: for RULE_IRREGULAR. */
must_check bool eh_frame_step(struct eh_frame *eh, const struct module *module, uint64_t address,
			      struct registers *registers, struct stack_copy *stack);
