/* A .dwp file, in which each section holds the parts of many split units, one after another. */
#pragma once

#include "space/elf_file.h"

struct dwarf_package {
	struct elf_file file;
	const Elf_Data *index;
};

/* Takes over `file`, which may be none. */
struct dwarf_package dwarf_package_of(struct elf_file file);

/* What the unit's .dwo file had, or NULL. It borrows the package's bytes; release it with elf_end. */
Elf *dwarf_package_open_unit(const struct dwarf_package *package, uint64_t unit_id);
