#include "unwind/debug_frame.h"

#include "space/sections.h"

#include <dwarf.h>

void debug_frame_deinit(struct debug_frame *frames)
{
	dwarf_end(frames->dwarf);
	elf_file_close(&frames->file);
	*frames = (struct debug_frame){ 0 };
}

static Dwarf_CFI *open_frames(struct debug_frame *frames, const struct module *module)
{
	if (!frames->opened) {
		GElf_Shdr header;
		frames->opened = true;
		frames->file = elf_file_open(module_open_file(module));
		if (elf_section_named(frames->file.elf, ".debug_frame", &header) ||
		    elf_section_named(frames->file.elf, ".zdebug_frame", &header))
			frames->dwarf = elf_file_begin_dwarf(&frames->file);
		if (!frames->dwarf && !elf_file_is_torn(&frames->file))
			elf_file_close(&frames->file);
	}
	return frames->dwarf ? dwarf_getcfi(frames->dwarf) : NULL;
}

static bool saved_at(Dwarf_Frame *frame, int dwarf_number, int64_t *offset)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	if (dwarf_frame_register(frame, dwarf_number, storage, &ops, &count) || !count || count > 2 ||
	    ops[0].atom != DW_OP_call_frame_cfa || (count == 2 && ops[1].atom != DW_OP_plus_uconst))
		return false;
	*offset = count == 2 ? (int64_t)ops[1].number : 0;
	return true;
}

enum rule_status debug_frame_rule(struct debug_frame *frames, const struct module *module, uint64_t address,
				  struct rule *rule)
{
	const struct arch *arch = module->image.arch;
	Dwarf_CFI *cfi = open_frames(frames, module);
	scoped_free Dwarf_Frame *frame = NULL;
	Dwarf_Op *cfa;
	size_t count;
	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) || dwarf_frame_cfa(frame, &cfa, &count) ||
	    count != 1 || cfa->atom != DW_OP_bregx)
		return RULE_NONE;
	int cfa_register = arch_register_of_dwarf(arch, cfa->number);
	if (cfa_register < 0 || cfa_register == REGISTER_PC)
		return RULE_NONE;
	int64_t offset;
	if (!saved_at(frame, arch->dwarf_numbers[REGISTER_PC], &offset))
		return RULE_OUTERMOST;
	*rule = rule_empty(arch);
	int cfa_slot = rule_add(rule, REGISTER_SP, cfa_register, (int64_t)cfa->number2, false);
	for (int reg = 0; reg < arch->register_count; reg++)
		if ((arch->callee_saved | 1 << REGISTER_PC) >> reg & 1 &&
		    saved_at(frame, arch->dwarf_numbers[reg], &offset) &&
		    rule_add(rule, reg, cfa_slot, offset, true) < 0)
			return RULE_NONE;
	return RULE_FOUND;
}
