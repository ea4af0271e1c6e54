#include "unwind/cfi_bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum { COLUMN_LIMIT = 256, REMEMBERED_LIMIT = 64, AUGMENTATION_LIMIT = 8, NUMBER_LIMIT_BYTES = 10 };

struct reader {
	const uint8_t *at, *end;
};

/* r: a register, n: another LEB128 number, b: a block after its size, a digit: so many bytes. */
// clang-format off
static const char *const operands[DW_CFA_advance_loc] = {
	[DW_CFA_nop] = "", [DW_CFA_remember_state] = "", [DW_CFA_restore_state] = "", [DW_CFA_GNU_window_save] = "",
	[DW_CFA_advance_loc1] = "1", [DW_CFA_advance_loc2] = "2", [DW_CFA_advance_loc4] = "4",
	[DW_CFA_restore_extended] = "r", [DW_CFA_undefined] = "r", [DW_CFA_same_value] = "r",
	[DW_CFA_offset_extended] = "rn", [DW_CFA_offset_extended_sf] = "rn", [DW_CFA_register] = "rr",
	[DW_CFA_val_offset] = "rn", [DW_CFA_val_offset_sf] = "rn", [DW_CFA_GNU_negative_offset_extended] = "rn",
	[DW_CFA_expression] = "rb", [DW_CFA_val_expression] = "rb", [DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_def_cfa] = "rn", [DW_CFA_def_cfa_sf] = "rn", [DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n", [DW_CFA_def_cfa_offset_sf] = "n", [DW_CFA_GNU_args_size] = "n",
};
// clang-format on

static bool skip(struct reader *reader, uint64_t size)
{
	if (size > (size_t)(reader->end - reader->at))
		return false;
	reader->at += size;
	return true;
}

static bool skip_operand(struct reader *reader, char kind)
{
	if (kind <= '9')
		return skip(reader, (uint64_t)(kind - '0'));
	uint64_t number = 0;
	for (int i = 0; i < NUMBER_LIMIT_BYTES && reader->at < reader->end; i++) {
		number |= (uint64_t)(*reader->at & 0x7f) << 7 * i;
		if (!(*reader->at++ & 0x80))
			return kind == 'b' ? skip(reader, number) : kind == 'n' || number < COLUMN_LIMIT;
	}
	return false;
}

static bool program_is_bounded(struct reader program)
{
	for (int remembered = 0; program.at < program.end;) {
		uint8_t opcode = *program.at++;
		const char *kinds = opcode < DW_CFA_advance_loc        ? operands[opcode]
				    : (opcode & 0xc0) == DW_CFA_offset ? "n"
								       : "";
		remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		if (!kinds || remembered > REMEMBERED_LIMIT)
			return false;
		for (; *kinds; kinds++)
			if (!skip_operand(&program, *kinds))
				return false;
	}
	return true;
}

/* 0 unless the encoding has a fixed size. */
static size_t pointer_bytes(uint8_t encoding)
{
	static const uint8_t sizes[8] = {
		[DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8
	};
	return (encoding & 0x70) == DW_EH_PE_aligned ? 0 : sizes[encoding & 7];
}

/* Moves past an FDE's address range and augmentation, whose sizes its CIE gives. */
static bool skip_fde_header(struct reader *fde, const Dwarf_CIE *cie)
{
	bool has_data = cie->augmentation[0] == 'z';
	const char *letters = cie->augmentation + has_data;
	if (strnlen(letters, AUGMENTATION_LIMIT) == AUGMENTATION_LIMIT ||
	    letters[strspn(letters, has_data ? "PLRSBG" : "S")])
		return false;
	size_t address_bytes = pointer_bytes(DW_EH_PE_absptr), at = 0;
	for (; *letters && strchr("PLR", *letters); letters++) {
		size_t size =
			at < cie->augmentation_data_size ? pointer_bytes(cie->augmentation_data[at]) : 0;
		if (!size && *letters != 'L')
			return false;
		at += *letters == 'P' ? 1 + size : 1;
		address_bytes = *letters == 'R' ? size : address_bytes;
	}
	return !strpbrk(letters, "PLR") && skip(fde, 2 * address_bytes) &&
	       (!has_data || skip_operand(fde, 'b'));
}

static bool fde_is_bounded(const Dwarf_FDE *fde, const Dwarf_CIE *cie)
{
	struct reader initial = { cie->initial_instructions, cie->initial_instructions_end },
		      own = { fde->start, fde->end };
	return initial.end - initial.at <= CIE_LIMIT_BYTES && own.end - own.at <= FDE_LIMIT_BYTES &&
	       program_is_bounded(initial) && skip_fde_header(&own, cie) && program_is_bounded(own);
}

bool cfi_is_bounded(Elf *elf, Elf_Data *section, bool is_eh_frame)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
	if (!ident || ident[EI_CLASS] != ELFCLASS64 || !section || !section->d_buf)
		return false;
	Dwarf_CFI_Entry entry, parent;
	int result;
	for (Dwarf_Off at = 0, unused;
	     !(result = dwarf_next_cfi(ident, section, is_eh_frame, at, &at, &entry));)
		if (!dwarf_cfi_cie_p(&entry) &&
		    (dwarf_next_cfi(ident, section, is_eh_frame, entry.fde.CIE_pointer, &unused, &parent) ||
		     !dwarf_cfi_cie_p(&parent) || !fde_is_bounded(&entry.fde, &parent.cie)))
			return false;
	return result > 0;
}
