/*
 * Split DWARF: a unit whose entries are in a .dwo or .dwp file, while its addresses and lines stay with a
 * skeleton in the module. libdw can join the two, but would open whatever path the skeleton names, be it a
 * device or a pipe, and outside the target's root. So never ask libdw for a skeleton's other half.
 */
#pragma once

#include "space/module.h"
#include "symbols/dwarf_package.h"

/* Where a module's split units are sought. Start it zeroed, but for the module. */
struct split_files {
	const struct module *module;
	struct dwarf_package package;
	bool package_sought;
	bool any_missing;
};

struct split_unit {
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_Die die, skeleton;
	Dwarf_Half version;
};

/* NULL if `skeleton` is a whole unit, or no file has a unit with its id. */
struct split_unit *split_unit_open(struct split_files *files, Dwarf_Die *skeleton);

/* `unit` may be NULL. Close every unit before its files. */
void split_unit_close(struct split_unit *unit);
void split_files_deinit(struct split_files *files);
