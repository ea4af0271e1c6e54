#include "symbols/split_ranges.h"

#include "space/sections.h"

#include <dwarf.h>

enum { LIST_LIMIT = 1 << 16, LISTS_HEADER_BYTES = 12, OFFSET_BYTES = 4, ADDRESS_BYTES = 8 };

/* A read past the end gives 0, and makes `at` NULL for good. */
static struct section_bytes after(struct section_bytes bytes, uint64_t offset)
{
	return bytes.at && offset <= bytes.size
		       ? (struct section_bytes){ bytes.at + offset, bytes.size - offset }
		       : (struct section_bytes){ 0 };
}

static uint64_t take_fixed(struct section_bytes *bytes, size_t size)
{
	uint64_t value = 0;
	if (bytes->at && size <= bytes->size)
		memcpy(&value, bytes->at, size);
	*bytes = after(*bytes, size);
	return value;
}

static uint64_t take_leb128(struct section_bytes *bytes)
{
	uint64_t value = 0, byte = 0x80;
	for (int shift = 0; shift < 64 && byte & 0x80; shift += 7) {
		byte = take_fixed(bytes, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* libdw has decompressed it in place. */
static struct section_bytes section_of(Dwarf_Die *unit, const char *name)
{
	GElf_Shdr header;
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu));
	const Elf_Data *data = elf_getdata(elf_section_named(elf, name, &header), NULL);
	return data && !(header.sh_flags & SHF_COMPRESSED)
		       ? (struct section_bytes){ data->d_buf, data->d_size }
		       : (struct section_bytes){ 0 };
}

/* The number as it is stored. libdw would check an offset against a section that is in the other file. */
static bool read_number(Dwarf_Die *die, unsigned name, unsigned *form, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, name, &attribute))
		return false;
	*form = attribute.form;
	attribute.code = DW_AT_byte_size;
	attribute.form = *form == DW_FORM_sec_offset ? DW_FORM_data4
			 : *form == DW_FORM_addr     ? DW_FORM_data8
						     : *form;
	return dwarf_formudata(&attribute, number) == 0;
}

static uint64_t number_or_zero(Dwarf_Die *die, unsigned name)
{
	unsigned form;
	Dwarf_Word number;
	return read_number(die, name, &form, &number) ? number : 0;
}

struct split_ranges split_ranges_of(struct split_unit *unit)
{
	Dwarf_Die *skeleton = &unit->skeleton;
	bool is_gnu = unit->version < 5;
	struct split_ranges ranges = {
		.addresses = after(section_of(skeleton, ".debug_addr"),
				   number_or_zero(skeleton, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base)),
		.lists = is_gnu ? after(section_of(skeleton, ".debug_ranges"),
					number_or_zero(skeleton, DW_AT_GNU_ranges_base))
				: section_of(&unit->die, ".debug_rnglists.dwo"),
		.version = unit->version,
	};
	if (dwarf_lowpc(skeleton, &ranges.base_address))
		ranges.base_address = 0;
	return ranges;
}

static uint64_t address_at(const struct split_ranges *ranges, uint64_t index)
{
	struct section_bytes bytes = after(ranges->addresses, MIN(index, UINT32_MAX) * ADDRESS_BYTES);
	return take_fixed(&bytes, ADDRESS_BYTES);
}

static void read_pairs(const struct split_ranges *ranges, struct section_bytes list, span_vec *spans)
{
	uint64_t base = ranges->base_address;
	for (int i = 0; i < LIST_LIMIT; i++) {
		uint64_t start = take_fixed(&list, ADDRESS_BYTES), end = take_fixed(&list, ADDRESS_BYTES);
		if (!list.at || (!start && !end))
			return;
		if (start == UINT64_MAX)
			base = end;
		else if (base || start > 1)
			vec_push(spans, (struct span){ base + start, base + end });
	}
}

static void read_list(const struct split_ranges *ranges, struct section_bytes list, span_vec *spans)
{
	uint64_t base = ranges->base_address;
	for (int i = 0; i < LIST_LIMIT; i++) {
		struct span span;
		switch (take_fixed(&list, 1)) {
		case DW_RLE_base_addressx:
			base = address_at(ranges, take_leb128(&list));
			continue;
		case DW_RLE_startx_endx:
			span.start = address_at(ranges, take_leb128(&list));
			span.end = address_at(ranges, take_leb128(&list));
			break;
		case DW_RLE_startx_length:
			span.start = address_at(ranges, take_leb128(&list));
			span.end = span.start + take_leb128(&list);
			break;
		case DW_RLE_offset_pair:
			span.start = base + take_leb128(&list);
			span.end = base + take_leb128(&list);
			/* The linker has discarded the code that these are relative to. */
			if (!base)
				continue;
			break;
		default: /* the end; or a plain address, which a file that is never linked cannot hold */
			return;
		}
		if (list.at)
			vec_push(spans, span);
	}
}

static bool is_address_index(unsigned form)
{
	return form == DW_FORM_GNU_addr_index || form == DW_FORM_addrx ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

void split_ranges_read(const struct split_ranges *ranges, Dwarf_Die *die, span_vec *spans)
{
	unsigned form;
	Dwarf_Word number;
	if (read_number(die, DW_AT_ranges, &form, &number)) {
		if (form == DW_FORM_rnglistx) {
			struct section_bytes offset = after(
				ranges->lists, LISTS_HEADER_BYTES + MIN(number, UINT32_MAX) * OFFSET_BYTES);
			number = LISTS_HEADER_BYTES + take_fixed(&offset, OFFSET_BYTES);
			if (!offset.at)
				return;
		}
		(ranges->version < 5 ? read_pairs : read_list)(ranges, after(ranges->lists, number), spans);
	} else if (read_number(die, DW_AT_low_pc, &form, &number) && is_address_index(form)) {
		uint64_t start = address_at(ranges, number);
		if (read_number(die, DW_AT_high_pc, &form, &number))
			vec_push(spans,
				 (struct span){ start, is_address_index(form) ? address_at(ranges, number)
									      : start + number });
	}
}
