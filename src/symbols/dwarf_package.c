#include "symbols/dwarf_package.h"

#include "base/vec.h"
#include "space/sections.h"

enum { COLUMN_LIMIT = 16, ID_BYTES = 8, CELL_BYTES = 4 };

/* After this come the slots' ids, their row numbers, the columns' kinds, the offsets and the sizes. */
struct index_header {
	uint32_t version, columns, rows, slots;
};

struct unit_index {
	struct index_header header;
	const uint8_t *ids, *row_numbers, *kinds, *offsets, *sizes;
};

static uint32_t cell(const uint8_t *cells, size_t index)
{
	uint32_t value;
	memcpy(&value, cells + index * CELL_BYTES, sizeof value);
	return value;
}

static bool index_parse(struct unit_index *index, const Elf_Data *data)
{
	struct index_header *header = &index->header;
	if (!data || !data->d_buf || data->d_size < sizeof *header)
		return false;
	memcpy(header, data->d_buf, sizeof *header);
	size_t slots = header->slots, row_bytes = (size_t)header->columns * CELL_BYTES;
	if ((header->version != 2 && header->version != 5) || header->columns > COLUMN_LIMIT ||
	    slots * (ID_BYTES + CELL_BYTES) + row_bytes * (1 + 2 * (size_t)header->rows) >
		    data->d_size - sizeof *header)
		return false;
	index->ids = (const uint8_t *)data->d_buf + sizeof *header;
	index->row_numbers = index->ids + slots * ID_BYTES;
	index->kinds = index->row_numbers + slots * CELL_BYTES;
	index->offsets = index->kinds + row_bytes;
	index->sizes = index->offsets + header->rows * row_bytes;
	return true;
}

/* From 1; 0 if there is none. */
static uint32_t index_find_row(const struct unit_index *index, uint64_t unit_id)
{
	for (size_t slot = 0; slot < index->header.slots; slot++)
		if (memcmp(index->ids + slot * ID_BYTES, &unit_id, ID_BYTES) == 0)
			return cell(index->row_numbers, slot);
	return 0;
}

/* NULL for a section that naming does not need. */
static const char *section_of_kind(uint32_t version, uint32_t kind)
{
	switch (kind) {
	case 1:
		return ".debug_info.dwo";
	case 3:
		return ".debug_abbrev.dwo";
	case 6:
		return ".debug_str_offsets.dwo";
	case 8:
		return version == 5 ? ".debug_rnglists.dwo" : NULL;
	default:
		return NULL;
	}
}

/* libelf keeps two descriptions of a section's bytes, and which of them libdw asks for depends on its
 * version. */
static bool narrow(Elf *elf, const char *name, size_t offset, size_t size)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(elf, name, &header);
	if (!section)
		return !size;
	Elf_Data *both[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };
	for (size_t i = 0; i < COUNT_OF(both); i++) {
		if (!both[i] || header.sh_flags & SHF_COMPRESSED || offset + size > both[i]->d_size)
			return false;
		both[i]->d_buf = (char *)both[i]->d_buf + offset;
		both[i]->d_size = size;
	}
	return true;
}

struct dwarf_package dwarf_package_of(struct elf_file file)
{
	GElf_Shdr header;
	return (struct dwarf_package){
		file, elf_rawdata(elf_section_named(file.elf, ".debug_cu_index", &header), NULL)
	};
}

Elf *dwarf_package_open_unit(const struct dwarf_package *package, uint64_t unit_id)
{
	struct unit_index index;
	if (!index_parse(&index, package->index))
		return NULL;
	uint32_t row = index_find_row(&index, unit_id);
	if (!row || row > index.header.rows)
		return NULL;
	Elf *elf = elf_memory(package->file.copy->bytes, package->file.copy->size);
	bool narrowed = true;
	for (size_t column = 0; narrowed && column < index.header.columns; column++) {
		const char *name = section_of_kind(index.header.version, cell(index.kinds, column));
		size_t at = (size_t)(row - 1) * index.header.columns + column;
		narrowed = !name || narrow(elf, name, cell(index.offsets, at), cell(index.sizes, at));
	}
	if (narrowed)
		return elf;
	elf_end(elf);
	return NULL;
}
