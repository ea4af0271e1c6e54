#include "space/fde_index.h"

#include "base/file.h"
#include "base/rlimits.h"
#include "space/sections.h"

#include <dwarf.h>

/* .eh_frame_hdr and the start of an FDE, in the encodings that every linker writes. */
struct index_header {
	uint8_t version, frame_encoding, count_encoding, entry_encoding;
	int32_t frame;
	uint32_t count;
};

struct index_entry {
	int32_t function, fde;
};

struct fde_start {
	uint32_t length, cie;
	int32_t function;
	uint32_t function_size;
};

static uint64_t relative_to(uint64_t base, int32_t offset)
{
	return base + (uint64_t)(int64_t)offset;
}

static void index_section(struct module *module, const Elf_Data *data, uint64_t address)
{
	struct fde_start fde;
	for (size_t at = 0; data->d_buf && at + sizeof fde <= data->d_size;
	     at += sizeof fde.length + fde.length) {
		memcpy(&fde, (const char *)data->d_buf + at, sizeof fde);
		uint64_t function =
			relative_to(address + at + offsetof(struct fde_start, function), fde.function);
		if (fde.length && fde.cie)
			vec_push(&module->fdes, (struct fde_place){ function, address + at });
	}
	vec_sort(&module->fdes, compare_leading_words);
}

void fde_index_build(struct module *module)
{
	if (image_segment(&module->image, PT_GNU_EH_FRAME))
		return;
	scoped_fd fd = module_open_file(module);
	errno = 0;
	Elf *elf = elf_open(fd);
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(elf, ".eh_frame", &header);
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	if (data && module_intact(module))
		index_section(module, data, header.sh_addr);
	else if (errno == ENOMEM)
		shortage_report(SHORTAGE_MEMORY);
	elf_end(elf);
}

static bool search_linker_index(const struct module *module, uint64_t index, uint64_t address,
				struct fde_place *place)
{
	struct index_header header;
	if (!module_read(module, index, &header, sizeof header) || header.count_encoding != DW_EH_PE_udata4 ||
	    header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	/* Each read is a system call, so the last steps of the search share one. */
	struct index_entry entries[512];
	uint64_t table = index + sizeof header, low = 0, high = header.count;
	while (high - low > COUNT_OF(entries)) {
		uint64_t middle = (low + high) / 2;
		if (!module_read(module, table + middle * sizeof *entries, entries, sizeof *entries))
			return false;
		if (relative_to(index, entries->function) > address)
			high = middle;
		else
			low = middle;
	}
	size_t before = high - low;
	if (!module_read(module, table + low * sizeof *entries, entries, before * sizeof *entries))
		return false;
	while (before && relative_to(index, entries[before - 1].function) > address)
		before--;
	if (before)
		*place = (struct fde_place){ relative_to(index, entries[before - 1].function),
					     relative_to(index, entries[before - 1].fde) };
	return before > 0;
}

static bool search_own_index(const struct module *module, uint64_t address, struct fde_place *place)
{
	size_t before = count_at_most(module->fdes.items, module->fdes.count, sizeof *place, address);
	if (before)
		*place = module->fdes.items[before - 1];
	return before > 0;
}

bool fde_index_find(const struct module *module, uint64_t address, struct fde_place *place)
{
	const Elf64_Phdr *index = image_segment(&module->image, PT_GNU_EH_FRAME);
	struct fde_start fde;
	if (!(index ? search_linker_index(module, index->p_vaddr, address, place)
		    : search_own_index(module, address, place)) ||
	    !module_read(module, place->fde, &fde, sizeof fde))
		return false;
	/* The large code model has wider fields, which libdw decodes and checks. */
	bool usual = relative_to(place->fde + offsetof(struct fde_start, function), fde.function) ==
		     place->function;
	return !usual || address - place->function < fde.function_size;
}

uint64_t fde_index_end(const struct module *module, const struct fde_place *place)
{
	struct fde_start fde;
	return place->function + (module_read(module, place->fde, &fde, sizeof fde) ? fde.function_size : 0);
}
