#include "symbols/symbolizer.h"

#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/go_table.h"
#include "symbols/method_names.h"
#include "symbols/perf_map.h"
#include "symbols/symtab.h"
#include "target/fde_index.h"
#include "target/instruction.h"
#include "target/sections.h"

#include <inttypes.h>

struct module_names {
	uint64_t round;
	bool intact, loaded;
	Elf *elf;
	struct elf_file debug, shared, mini;
	Dwarf *shared_dwarf;
	struct symtab symtab;
	struct debug_info info;
	struct perf_map perf_map;
};

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;
	return elf_section_named(elf, ".debug_info", &header) ||
	       elf_section_named(elf, ".zdebug_info", &header);
}

static Dwarf *open_dwarf(struct module_names *names, const struct module *module, Elf *elf,
			 bool use_debuginfod)
{
	GElf_Shdr header;
	Dwarf *dwarf = has_dwarf(elf) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!dwarf || !elf_section_named(elf, ".gnu_debugaltlink", &header))
		return dwarf;
	names->shared = debug_file_find_shared(module, dwarf, use_debuginfod);
	names->shared_dwarf =
		names->shared.elf ? dwarf_begin_elf(names->shared.elf, DWARF_C_READ, NULL) : NULL;
	if (names->shared_dwarf) {
		dwarf_setalt(dwarf, names->shared_dwarf);
		return dwarf;
	}
	/* libdw would open the path itself, whatever lies there. */
	dwarf_end(dwarf);
	return NULL;
}

static void load(struct module_names *names, const struct module *module, bool use_debuginfod)
{
	names->loaded = true;
	names->elf = module->kind == MODULE_FILE ? elf_open(module->fd) : NULL;
	names->debug.fd = names->shared.fd = -1;
	if (!has_dwarf(names->elf))
		names->debug = debug_file_find(module, names->elf, use_debuginfod);
	names->mini = debug_file_unpack_mini(names->elf);
	symtab_add_dynamic(&names->symtab, module, names->elf);
	symtab_add_elf(&names->symtab, names->elf);
	symtab_add_elf(&names->symtab, names->debug.elf);
	symtab_add_elf(&names->symtab, names->mini.elf);
	GElf_Shdr header;
	if (!names->debug.elf && !elf_section_named(names->elf, ".symtab", &header)) {
		if (symtab_mentions_python(&names->symtab))
			symtab_add_python_methods(&names->symtab, module);
		go_table_add(&names->symtab, names->elf);
	}
	symtab_sort(&names->symtab);
	debug_info_init(
		&names->info,
		open_dwarf(names, module, names->debug.elf ? names->debug.elf : names->elf, use_debuginfod));
}

static void names_destroy(struct module_names *names)
{
	if (names && names->loaded) {
		debug_info_deinit(&names->info);
		dwarf_end(names->shared_dwarf);
		symtab_deinit(&names->symtab);
		elf_file_close(&names->debug);
		elf_file_close(&names->shared);
		elf_file_close(&names->mini);
		elf_end(names->elf);
	}
	if (names)
		perf_map_deinit(&names->perf_map);
	free(names);
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
	vec_each (names, &symbolizer->modules)
		names_destroy(*names);
	vec_deinit(&symbolizer->modules);
}

static struct module_names *names_of(struct symbolizer *symbolizer, const struct module *module)
{
	vec_extend(&symbolizer->modules, module->id + 1);
	struct module_names *names = symbolizer->modules.items[module->id];
	if (names && names->round == symbolizer->round)
		return names;
	if (!names)
		names = symbolizer->modules.items[module->id] = allocate(1, sizeof *names);
	names->round = symbolizer->round;
	names->intact = module_intact(module);
	if (module->kind == MODULE_GENERATED)
		perf_map_refresh(&names->perf_map, module);
	else if (names->intact && !names->loaded)
		load(names, module, symbolizer->use_debuginfod);
	return names;
}

/* Where `foo` calls its other half, foo.part.0, the callee's frame stands for both. */
static void drop_first_half(const struct symtab *symtab, const struct module *module, uint64_t address,
			    const struct symbol *own, source_frames *frames)
{
	uint8_t code[CALL_LIMIT_BYTES];
	if (!module_read(module, address + 1 - sizeof code, code, sizeof code))
		return;
	struct instruction call = instruction_ending_call(code);
	uint64_t start = address + 1 + (uint64_t)(int64_t)call.operand;
	const struct symbol *callee = call.operation == OP_CALL ? symtab_find(symtab, start, start) : NULL;
	if (!callee || !strstr(callee->name, ".part.") || (callee == own && frames->count == 1))
		return;
	scoped_free char *name = demangle(callee->name);
	if (text_equal(name, vec_last(frames).name))
		free(frames->items[--frames->count].name);
}

void symbolizer_describe(struct symbolizer *symbolizer, const struct module *module, uint64_t address,
			 source_frames *frames)
{
	struct module_names *names = names_of(symbolizer, module);
	if (module->kind == MODULE_GENERATED) {
		const char *name = perf_map_find(&names->perf_map, address);
		vec_push(frames,
			 (struct source_frame){ .name = text_copy(name ? name : "[generated code]") });
		return;
	}
	struct fde_place place;
	const struct symbol *symbol = NULL;
	uint64_t function = address;
	if (names->intact) {
		debug_info_describe(&names->info, address, frames);
		if (fde_index_find(module, address, &place))
			function = place.function;
		symbol = symtab_find(&names->symtab, address, function);
	}
	vec_extend(frames, 1);
	/* The symbol is what the program calls: `read`, where glibc's DWARF says `__libc_read`. */
	if (symbol) {
		free(frames->items[0].name);
		frames->items[0].name = demangle(symbol->name);
	}
	vec_each (frame, frames)
		if (!frame->name)
			frame->name = text_format("%s+0x%" PRIx64, path_base(module->path), function);
	if (symbol)
		drop_first_half(&names->symtab, module, address, symbol, frames);
}
