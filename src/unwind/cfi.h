/* Turns DWARF's call frame information (CFI), as libdw reads it, into rules. */
#pragma once

#include "unwind/rule.h"

#include <elfutils/libdw.h>

/* `cfi` may be NULL. Its section must have passed cfi_is_bounded. */
enum rule_status cfi_rule(Dwarf_CFI *cfi, const struct arch *arch, uint64_t address, struct rule *rule);
