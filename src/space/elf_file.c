#include "space/elf_file.h"

#include "base/alloc.h"
#include "base/rlimits.h"

#include <errno.h>

struct elf_file elf_file_open(int fd)
{
	elf_version(EV_CURRENT);
	struct elf_file file = { .copy = lazy_copy_create(fd) };
	if (file.copy)
		file.elf = elf_memory(file.copy->bytes, file.copy->size);
	if (elf_kind(file.elf) != ELF_K_ELF)
		elf_file_close(&file);
	return file;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	lazy_copy_destroy(file->copy);
	*file = (struct elf_file){ 0 };
}

Dwarf *elf_file_begin_dwarf(const struct elf_file *file)
{
	errno = 0;
	Dwarf *dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
	/* libdw silently passes over a section that it has no room to decompress. */
	if (errno == ENOMEM) {
		shortage_report(SHORTAGE_MEMORY);
		dwarf_end(dwarf);
		return NULL;
	}
	if (dwarf)
		dwarf_new_oom_handler(dwarf, out_of_memory);
	return dwarf;
}
