#include "space/sections.h"

#include "base/text.h"

Elf *elf_open(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;
	if (!elf || elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found =
			gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
		if (found && header->sh_type != SHT_NOBITS && text_equal(found, name))
			return section;
	}
	return NULL;
}
