/* Finding the debug information that was split from a module. A file must match by build id or checksum. */
#pragma once

#include "space/elf_file.h"
#include "space/module.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* By build id and by debuglink, under the target's root and then pidprof's; then from debuginfod if asked. */
struct elf_file debug_file_find(const struct module *module, Elf *elf, bool use_debuginfod);

/* The file that dwz moved shared parts of `dwarf` to. */
struct elf_file debug_file_find_shared(const struct module *module, Dwarf *dwarf, bool use_debuginfod);

/* The module's .dwp file. Nothing ties it to a module but the id of each unit in it. */
struct elf_file debug_file_find_package(const struct module *module);

/* MiniDebugInfo: a symbol table compressed into the module itself. */
struct elf_file debug_file_unpack_mini(Elf *elf);
