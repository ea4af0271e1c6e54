#include "unwind/eh_frame.h"

#include "space/fde_index.h"
#include "unwind/cfi.h"
#include "unwind/cfi_bounds.h"

#define SECTION_NAMES "\0.eh_frame"

/*
 * libdw reads tables only from an ELF file, so it gets one whose .eh_frame has a single function's entry
 * (FDE) and the common entry (CIE) that it refers to. The module's own file would hold a descriptor and
 * its size in address space, and libdw would read through all of a table that has no index.
 */
struct excerpt {
	Elf64_Ehdr header;
	Elf64_Shdr none, names_section, frame_section;
	char names[16];
	uint8_t entries[];
};

struct entry_start {
	uint32_t length;       /* of what follows this field */
	uint32_t cie_distance; /* back from this field; 0 in a CIE */
};

static struct excerpt excerpt_headers(const struct arch *arch, uint64_t address, size_t size)
{
	return (struct excerpt){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
					 EV_CURRENT },
			    .e_machine = arch->elf_machine,
			    .e_version = EV_CURRENT,
			    .e_shoff = offsetof(struct excerpt, none),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.names_section = { .sh_type = SHT_STRTAB,
				   .sh_offset = offsetof(struct excerpt, names),
				   .sh_size = sizeof SECTION_NAMES },
		.frame_section = { .sh_name = 1,
				   .sh_type = SHT_PROGBITS,
				   .sh_addr = address,
				   .sh_offset = offsetof(struct excerpt, entries),
				   .sh_size = size },
		.names = SECTION_NAMES,
	};
}

/* To be freed; NULL if the entries cannot be read. */
static struct excerpt *read_excerpt(const struct module *module, uint64_t fde_address)
{
	struct entry_start fde, cie;
	if (!module_read(module, fde_address, &fde, sizeof fde) || fde.length < sizeof fde ||
	    fde.length > FDE_LIMIT_BYTES)
		return NULL;
	uint64_t cie_address = fde_address + sizeof fde.length - fde.cie_distance;
	if (!module_read(module, cie_address, &cie, sizeof cie) || cie.length > CIE_LIMIT_BYTES)
		return NULL;
	size_t cie_size = sizeof cie.length + cie.length, fde_size = sizeof fde.length + fde.length;
	struct excerpt *excerpt = allocate(1, sizeof *excerpt + cie_size + fde_size);
	/* The FDE keeps its address, since it gives its function's as a distance from there. */
	*excerpt = excerpt_headers(module->image.arch, fde_address - cie_size, cie_size + fde_size);
	if (!module_read(module, cie_address, excerpt->entries, cie_size) ||
	    !module_read(module, fde_address, excerpt->entries + cie_size, fde_size)) {
		free(excerpt);
		return NULL;
	}
	fde.cie_distance = (uint32_t)(cie_size + sizeof fde.length);
	memcpy(excerpt->entries + cie_size, &fde, sizeof fde);
	return excerpt;
}

enum rule_status eh_frame_rule(const struct module *module, uint64_t address, struct rule *rule)
{
	struct fde_place place;
	scoped_free struct excerpt *excerpt =
		fde_index_find(module, address, &place) ? read_excerpt(module, place.fde) : NULL;
	if (!excerpt)
		return RULE_NONE;
	elf_version(EV_CURRENT);
	Elf_Data entries = { .d_buf = excerpt->entries, .d_size = excerpt->frame_section.sh_size };
	Elf *elf = elf_memory((char *)excerpt, sizeof *excerpt + entries.d_size);
	Dwarf_CFI *cfi = cfi_is_bounded(elf, &entries, true) ? dwarf_getcfi_elf(elf) : NULL;
	enum rule_status status = cfi_rule(cfi, module->image.arch, address, rule);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	return status;
}
