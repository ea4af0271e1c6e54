/* ELF sections, through libelf. */
#pragma once

#include <gelf.h>

/* For a brief look: each section that is asked for is read whole. NULL if the file is not ELF. Release
 * with elf_end. */
Elf *elf_open(int fd);

/* NULL unless the section is there and has contents. `elf` may be NULL. */
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);
