/* An ELF file that is read bit by bit over a long time, during which it may be truncated or written over. */
#pragma once

#include "base/lazy_copy.h"

#include <elfutils/libdw.h>

/* A zeroed one is no file. */
struct elf_file {
	struct lazy_copy *copy;
	Elf *elf;
};

/* Takes over `fd`, which may be -1. */
struct elf_file elf_file_open(int fd);
void elf_file_close(struct elf_file *file);

/* NULL if it has none. Release with dwarf_end. */
Dwarf *elf_file_begin_dwarf(const struct elf_file *file);

/* If so, what was last learnt from it is not to be believed. */
static inline bool elf_file_is_torn(const struct elf_file *file)
{
	return file->copy && file->copy->torn;
}
