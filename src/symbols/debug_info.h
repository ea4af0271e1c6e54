/* Inlined functions, files and lines, from DWARF. Only the units that samples fall in are read. */
#pragma once

#include "symbols/die_name.h"
#include "symbols/source_frame.h"
#include "symbols/split_unit.h"

#include <elfutils/libdw.h>

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef VEC(struct die_range) die_ranges;

struct debug_info {
	Dwarf *dwarf;
	bool indexed;
	die_ranges units;
	struct table read_units; /* a unit's offset -> struct unit */
	struct split_files split;
	struct die_names names;
};

/* Takes over `dwarf`, which may be NULL. */
void debug_info_init(struct debug_info *info, const struct module *module, Dwarf *dwarf);
void debug_info_deinit(struct debug_info *info);

/* Adds nothing if the address is not described. A frame's name may be NULL. */
void debug_info_describe(struct debug_info *info, uint64_t address, source_frames *frames);
