/* Unwinding by .debug_frame, with libdw: C built with -g but no unwind tables, and Go before 1.18. */
#pragma once

#include "space/elf_file.h"
#include "space/module.h"
#include "unwind/rule.h"

struct debug_frame {
	bool opened;
	struct elf_file file;
	Dwarf *dwarf;
};

/* Leaves it ready to be opened again. */
void debug_frame_deinit(struct debug_frame *frames);

/* Opens the section at the first call. */
enum rule_status debug_frame_rule(struct debug_frame *frames, const struct module *module, uint64_t address,
				  struct rule *rule);
