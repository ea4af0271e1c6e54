/* The assembly code that ends fibers and switches between them, which seldom has unwind tables. */
#pragma once

#include "space/module.h"
#include "unwind/rule.h"

/* For a return address that follows no call: does it lead straight to a call that must not return? */
bool fiber_is_exit(const struct module *module, uint64_t address);

/*
 * The rule for an instruction of a function that switches stacks. Its caller is in the fiber that is being
 * left until the stack pointer changes, and then in the one that is being resumed.
 */
must_check bool fiber_switch_rule(const struct module *module, uint64_t address, struct rule *rule);
