#include "unwind/debug_frame.h"

#include "space/sections.h"
#include "unwind/cfi.h"
#include "unwind/cfi_bounds.h"

void debug_frame_deinit(struct debug_frame *frames)
{
	dwarf_end(frames->dwarf);
	elf_file_close(&frames->file);
	*frames = (struct debug_frame){ 0 };
}

static void open_frames(struct debug_frame *frames, const struct module *module)
{
	GElf_Shdr header;
	frames->opened = true;
	frames->file = elf_file_open(module_open_file(module));
	Elf_Scn *section = elf_section_named(frames->file.elf, ".debug_frame", &header);
	if (!section)
		section = elf_section_named(frames->file.elf, ".zdebug_frame", &header);
	frames->dwarf = section ? elf_file_begin_dwarf(&frames->file) : NULL;
	/* By now libdw has decompressed the section. */
	if (frames->dwarf && !cfi_is_bounded(frames->file.elf, elf_getdata(section, NULL), false)) {
		dwarf_end(frames->dwarf);
		frames->dwarf = NULL;
	}
	if (!frames->dwarf && !elf_file_is_torn(&frames->file))
		elf_file_close(&frames->file);
}

enum rule_status debug_frame_rule(struct debug_frame *frames, const struct module *module, uint64_t address,
				  struct rule *rule)
{
	if (!frames->opened)
		open_frames(frames, module);
	enum rule_status status = cfi_rule(dwarf_getcfi(frames->dwarf), module->image.arch, address, rule);
	/* libunwind is given only .eh_frame. */
	return status == RULE_IRREGULAR ? RULE_NONE : status;
}
