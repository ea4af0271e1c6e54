/* Finds a frame's layout by following its function's instructions, where tables or registers are missing. */
#pragma once

#include "space/module.h"
#include "unwind/rule.h"

/* Follows the code from `address` to a return, and makes a rule of what that does to the stack. */
must_check bool code_walk_to_return(const struct module *module, uint64_t address, struct rule *rule);

/* How far the stack pointer is below each of these; -1 if unknown. */
struct frame_depths {
	int32_t return_address, frame_pointer, caller_sp;
};

/* Follows the code from a function's start to `address`. */
struct frame_depths code_walk_from_entry(const struct module *module, uint64_t entry, uint64_t address);
