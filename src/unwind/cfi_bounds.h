/*
 * libdw allocates a row as wide as the highest register that an unwind table names, and copies it at each
 * DW_CFA_remember_state, so that ten hostile bytes can take gigabytes. Tables are checked before it runs
 * them.
 */
#pragma once

#include <libelf.h>
#include <stdbool.h>

enum { CIE_LIMIT_BYTES = 1024, FDE_LIMIT_BYTES = 256 << 10 };

/* Is every entry in the section well formed, and cheap to run? `section` may be NULL. */
bool cfi_is_bounded(Elf *elf, Elf_Data *section, bool is_eh_frame);
