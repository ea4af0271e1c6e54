#include "symbols/symbolizer.h"

#include "arch/arch.h"
#include "base/text.h"
#include "space/fde_index.h"
#include "space/sections.h"
#include "symbols/cython.h"
#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/go_names.h"
#include "symbols/method_names.h"
#include "symbols/symtab.h"

#include <inttypes.h>

/* How often a module's names are loaded again in one round, if its files keep changing. */
enum { RELOAD_LIMIT = 2 };

struct module_names {
	uint64_t round;
	int reloads;
	bool loaded;
	int most_files; /* ever open at once; fewer now means that one has been lost */
	/* The module itself, its separate debug file, dwz's shared file, and MiniDebugInfo. */
	struct elf_file own, debug, shared, mini;
	Dwarf *shared_dwarf;
	struct symtab symtab, variables; /* the second is loaded when first wanted */
	struct debug_info info;
	struct go_table go;
	struct cython cython;
	size_t addresses, unnamed; /* of generated code, in this round */
};

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;
	return elf_section_named(elf, ".debug_info", &header) ||
	       elf_section_named(elf, ".zdebug_info", &header);
}

static Dwarf *open_dwarf(struct module_names *names, const struct module *module, bool use_debuginfod)
{
	const struct elf_file *file = names->debug.elf ? &names->debug : &names->own;
	GElf_Shdr header;
	Dwarf *dwarf = has_dwarf(file->elf) ? elf_file_begin_dwarf(file) : NULL;
	if (!dwarf || !elf_section_named(file->elf, ".gnu_debugaltlink", &header))
		return dwarf;
	names->shared = debug_file_find_shared(module, dwarf, use_debuginfod);
	names->shared_dwarf = elf_file_begin_dwarf(&names->shared);
	if (names->shared_dwarf) {
		dwarf_setalt(dwarf, names->shared_dwarf);
		return dwarf;
	}
	/* Without the shared file libdw would open its path, which the target chose and may be a FIFO. */
	dwarf_end(dwarf);
	return NULL;
}

static int count_files(const struct module_names *names)
{
	return !!names->own.elf + !!names->debug.elf + !!names->shared.elf;
}

static void load(struct module_names *names, const struct module *module, bool use_debuginfod)
{
	names->loaded = true;
	names->own = elf_file_open(module->kind == MODULE_FILE ? module_open_file(module) : -1);
	Elf *elf = names->own.elf;
	if (!has_dwarf(elf))
		names->debug = debug_file_find(module, elf, use_debuginfod);
	names->mini = debug_file_unpack_mini(elf);
	symtab_add_dynamic(&names->symtab, module, elf);
	symtab_add_elf(&names->symtab, elf);
	symtab_add_elf(&names->symtab, names->debug.elf);
	symtab_add_elf(&names->symtab, names->mini.elf);
	GElf_Shdr header;
	if (symtab_mentions_python(&names->symtab)) {
		bool is_stripped = !names->debug.elf && !elf_section_named(elf, ".symtab", &header);
		if (is_stripped)
			symtab_add_python_methods(&names->symtab, module);
		cython_init(&names->cython, elf, is_stripped);
	}
	go_table_init(&names->go, elf, &module->image);
	symtab_sort(&names->symtab);
	debug_info_init(&names->info, module, open_dwarf(names, module, use_debuginfod));
	names->most_files = MAX(names->most_files, count_files(names));
}

static void unload(struct module_names *names)
{
	if (!names->loaded)
		return;
	debug_info_deinit(&names->info);
	cython_deinit(&names->cython);
	dwarf_end(names->shared_dwarf);
	names->shared_dwarf = NULL;
	symtab_deinit(&names->symtab);
	symtab_deinit(&names->variables);
	names->variables.of_variables = false;
	elf_file_close(&names->debug);
	elf_file_close(&names->shared);
	elf_file_close(&names->mini);
	elf_file_close(&names->own);
	names->loaded = false;
}

static void names_destroy(struct module_names *names)
{
	if (!names)
		return;
	unload(names);
	free(names);
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
	vec_each (names, &symbolizer->modules)
		names_destroy(*names);
	vec_deinit(&symbolizer->modules);
}

void symbolizer_forget(struct symbolizer *symbolizer, const struct module *module)
{
	if (module->id >= symbolizer->modules.count)
		return;
	names_destroy(symbolizer->modules.items[module->id]);
	symbolizer->modules.items[module->id] = NULL;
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
	names->reloads = 0;
	names->addresses = names->unnamed = 0;
	if (module->kind == MODULE_GENERATED)
		perf_history_refresh(module->perf_history);
	/* A file that was lost while being written over may be back. */
	if (count_files(names) < names->most_files)
		unload(names);
	return names;
}

/* gcc may split foo into foo and foo.part.0. At the call between them, foo would appear twice. */
static void drop_first_half(const struct symtab *symtab, const struct module *module, uint64_t address,
			    const struct symbol *own, source_frames *frames)
{
	uint8_t code[CALL_LIMIT_BYTES];
	if (!module_read(module, address + 1 - sizeof code, code, sizeof code))
		return;
	struct instruction call = module->image.arch->decode_ending_call(code);
	uint64_t start = address + 1 + (uint64_t)(int64_t)call.operand;
	const struct symbol *callee = call.operation == OP_CALL ? symtab_find(symtab, start, start) : NULL;
	if (!callee || !strstr(callee->name, ".part.") || (callee == own && frames->count == 1))
		return;
	scoped_free char *name = demangle(callee->name);
	if (text_equal(name, vec_last(frames).name))
		free(frames->items[--frames->count].name);
}

static void name_by_offset(const struct module *module, uint64_t function, source_frames *frames)
{
	vec_extend(frames, 1);
	vec_each (frame, frames)
		if (!frame->name)
			frame->name = text_format("%s+0x%" PRIx64, path_base(module->path), function);
}

static void describe(struct module_names *names, const struct module *module, uint64_t address,
		     source_frames *frames)
{
	if (go_names_describe(&names->go, address, frames))
		return;
	debug_info_describe(&names->info, address, frames);
	struct fde_place place;
	uint64_t function = fde_index_find(module, address, &place) ? place.function : address;
	const struct symbol *symbol = symtab_find(&names->symtab, address, function);
	name_by_offset(module, function, frames);
	if (!symbol)
		return;
	/* The symbol is what the program calls: `read`, where glibc's DWARF says `__libc_read`. */
	free(frames->items[0].name);
	frames->items[0].name = demangle(symbol->name);
	drop_first_half(&names->symtab, module, address, symbol, frames);
	cython_add_frames(&names->cython, module, &names->symtab, address, frames);
}

static bool is_torn(const struct module_names *names)
{
	return elf_file_is_torn(&names->own) || elf_file_is_torn(&names->debug) ||
	       elf_file_is_torn(&names->shared) || elf_file_is_torn(&names->info.split.package.file);
}

bool symbolizer_describe(struct symbolizer *symbolizer, const struct module *module, uint64_t address,
			 source_frames *frames)
{
	struct module_names *names = names_of(symbolizer, module);
	if (module->kind == MODULE_GENERATED) {
		const char *name = perf_history_name(module->perf_history, address);
		names->addresses++;
		names->unnamed += !name;
		vec_push(frames,
			 (struct source_frame){ .name = text_copy(name ? name : "[generated code]") });
		return true;
	}
	/* A file can change at any moment, so an answer is checked after it has been worked out. */
	for (; names->reloads <= RELOAD_LIMIT && (names->loaded || module_intact(module)); names->reloads++) {
		if (!names->loaded)
			load(names, module, symbolizer->use_debuginfod);
		describe(names, module, address, frames);
		if (!is_torn(names) && module_intact(module))
			return count_files(names) == names->most_files;
		source_frames_deinit(frames);
		unload(names);
	}
	name_by_offset(module, address, frames);
	return false;
}

static char *explain_generated(const struct module_names *names, const struct module *module)
{
	/* Even a good map lacks a few stubs, and the newest code. */
	enum { TOLERATED_SHARE = 5 };
	if (names->unnamed && perf_history_is_full(module->perf_history))
		return text_copy(
			"a perf map grew too large to follow, so from then on its code is [generated code]");
	return module->naming_advice && names->unnamed > names->addresses / TOLERATED_SHARE
		       ? text_copy(module->naming_advice)
		       : NULL;
}

char *symbolizer_explain_gaps(const struct symbolizer *symbolizer, const struct module *module)
{
	const struct module_names *names =
		module->id < symbolizer->modules.count ? symbolizer->modules.items[module->id] : NULL;
	if (names && module->kind == MODULE_GENERATED)
		return explain_generated(names, module);
	if (!names || !names->loaded || !names->info.split.any_missing)
		return NULL;
	const char *name = path_base(module->path);
	return text_format(
		"some of the split DWARF of %s is missing or from another build, so inlined functions are "
		"not shown; put its .dwo files or %s.dwp beside it",
		name, name);
}

char *symbolizer_name_variable(struct symbolizer *symbolizer, const struct module *module, uint64_t address,
			       uint64_t *offset)
{
	struct module_names *names = names_of(symbolizer, module);
	struct symtab *variables = &names->variables;
	if (!module_intact(module))
		return NULL;
	if (!names->loaded)
		load(names, module, symbolizer->use_debuginfod);
	if (!variables->of_variables) {
		variables->of_variables = true;
		symtab_add_dynamic(variables, module, names->own.elf);
		symtab_add_elf(variables, names->own.elf);
		symtab_add_elf(variables, names->debug.elf);
		symtab_sort(variables);
	}
	const struct symbol *symbol = symtab_find(variables, address, address);
	char *name = symbol ? demangle(symbol->name) : NULL;
	*offset = symbol ? address - symbol->start : 0;
	if (!is_torn(names))
		return name;
	free(name);
	return NULL;
}
