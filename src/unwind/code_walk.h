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

struct direct_call {
	uint64_t callee, return_address;
};

typedef VEC(struct direct_call) direct_call_vec;

/* Those that a function makes while its own return address lies at `depth` above SP. */
direct_call_vec code_walk_list_calls(const struct module *module, uint64_t entry, int32_t depth);

/* Does a short way lead from `entry` to `address`? */
bool code_walk_soon_reaches(const struct module *module, uint64_t entry, uint64_t address);
