/* Rules from .eh_frame, with libdw. */
#pragma once

#include "space/module.h"
#include "unwind/rule.h"

enum rule_status eh_frame_rule(const struct module *module, uint64_t address, struct rule *rule);
