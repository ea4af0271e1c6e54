/*
 * One step by libunwind, for a frame whose .eh_frame entry calculates more than a rule can: a PLT stub, or
 * assembly code whose frame's size is in a register. It is taken anew in each sample.
 */
#pragma once

#include "space/module.h"
#include "unwind/stack_copy.h"

/* Fails, leaving the registers alone, unless it finds the caller's SP and PC. */
must_check bool libunwind_step(const struct module *module, uint64_t address, struct registers *registers,
			       struct stack_copy *stack);
