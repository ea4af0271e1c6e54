/* Naming addresses, in small files. */
#include "unit.h"

#include "array_space.h"
#include "base/file.h"
#include "space/perf_map.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer.h"
#include "tiny_elf.h"

#include <sys/mman.h>

enum { BIAS = 0x500000, CODE = 0x1000 };

struct expected {
	uint64_t address;
	const char *name;
};

static void assert_name(struct symbolizer *symbolizer, const struct module *module, struct expected expected,
			bool complete)
{
	scoped(source_frames_deinit) source_frames frames = { 0 };
	assert_int_equal(symbolizer_describe(symbolizer, module, expected.address, &frames), complete);
	assert_int_equal(frames.count, 1);
	assert_string_equal(frames.items[0].name, expected.name);
}

/* The list ends with a NULL name. */
static void assert_names(struct tiny_elf *elf, const struct expected *expected)
{
	tiny_finish(elf);
	struct array_mapping mapping = { ARRAY_FILE, BIAS, elf->pages, sizeof elf->pages };
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(space_deinit) struct space space = space_of_arrays(&mapping, 1, &modules);
	scoped(symbolizer_deinit) struct symbolizer symbolizer = { 0 };
	for (; expected->name; expected++)
		assert_name(&symbolizer, space_find_region(&space, BIAS)->module, *expected, true);
}

#define ASSERT_NAMES(elf, ...) assert_names(elf, (const struct expected[]){ __VA_ARGS__, { 0 } })

TEST(a_symbol_names_its_own_bytes_only)
{
	struct tiny_elf elf = { 0 };
	tiny_add_symbol(&elf, "inner", CODE + 0x10, 0x10, STB_LOCAL);
	tiny_add_symbol(&elf, "outer", CODE, 0x40, STB_GLOBAL);
	ASSERT_NAMES(&elf, { CODE - 1, "tiny.so+0xfff" }, { CODE, "outer" }, { CODE + 0x1f, "inner" },
		     { CODE + 0x20, "outer" }, { CODE + 0x40, "tiny.so+0x1040" });
}

TEST(the_plainest_alias_is_chosen)
{
	struct tiny_elf elf = { 0 };
	tiny_add_symbol(&elf, "__libc_free", CODE, 8, STB_GLOBAL);
	tiny_add_symbol(&elf, "free@@GLIBC_2.2.5", CODE, 8, STB_WEAK);
	tiny_add_symbol(&elf, "cfree", CODE, 8, STB_GLOBAL);
	tiny_add_symbol(&elf, "f", CODE, 8, STB_LOCAL);
	ASSERT_NAMES(&elf, { CODE, "free" });
}

TEST(unwind_entries_bound_functions_that_have_no_size_or_no_name)
{
	struct tiny_elf elf = { 0 };
	tiny_add_symbol(&elf, "in_assembly", CODE, 0, STB_GLOBAL);
	tiny_add_frames(&elf, TINY_EH_FRAME, CODE, 0x20, "\0\0\0", 3);
	tiny_add_frames(&elf, TINY_EH_FRAME, CODE + 0x20, 0x20, "\0\0\0", 3);
	ASSERT_NAMES(&elf, { CODE + 0x1f, "in_assembly" }, { CODE + 0x20, "tiny.so+0x1020" },
		     { CODE + 0x3f, "tiny.so+0x1020" });
}

TEST(a_stripped_go_program_is_named_from_its_own_table)
{
	struct tiny_elf elf = { 0 };
	tiny_add_go_table(&elf, (const char *[]){ "runtime.main", "main.(*shop).part" }, 2, 0x20);
	struct tiny_elf unknown = elf, unended = elf;
	ASSERT_NAMES(&elf, { CODE + 0xf, "runtime.main" }, { CODE + 0x20, "main.(*shop).part" },
		     { CODE + 0x40, "tiny.so+0x1040" });
	unknown.pages[TINY_GOPCLNTAB][0]++;
	ASSERT_NAMES(&unknown, { CODE, "tiny.so+0x1000" });
	((char *)memmem(unended.pages, sizeof unended.pages, "part", 4))[4] = 'y';
	ASSERT_NAMES(&unended, { CODE, "runtime.main" }, { CODE + 0x20, "tiny.so+0x1020" });
}

TEST(a_file_that_was_truncated_gives_no_names)
{
	struct tiny_elf elf = { 0 };
	tiny_add_symbol(&elf, "work", CODE, 8, STB_GLOBAL);
	tiny_finish(&elf);
	struct array_mapping mapping = { ARRAY_FILE, BIAS, elf.pages, sizeof elf.pages };
	scoped(modules_deinit) struct modules modules;
	modules_init(&modules);
	scoped(space_deinit) struct space space = space_of_arrays(&mapping, 1, &modules);
	scoped(symbolizer_deinit) struct symbolizer symbolizer = { 0 };
	const struct module *module = space_find_region(&space, BIAS)->module;
	assert_name(&symbolizer, module, (struct expected){ CODE, "work" }, true);
	assert_int_equal(ftruncate(module->fd, TINY_PAGE_BYTES), 0);
	assert_name(&symbolizer, module, (struct expected){ CODE, "tiny.so+0x1000" }, false);
}

TEST(linker_names_become_source_names)
{
	static const char *const names[][2] = {
		{ "_ZN4shop4Cart3addEi", "shop::Cart::add" },
		{ "_ZN4shop4Cart3addEi.isra.0.cold", "shop::Cart::add" },
		{ "_ZN4shop4Cart3addEi@plt", "shop::Cart::add@plt" },
		{ "_ZN4shop3add17h0123456789abcdefE", "shop::add" },
		{ "parse.constprop.3", "parse" },
		{ "main.part", "main.part" },
		{ "_Z", "_Z" },
	};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		scoped_free char *name = demangle(names[i][0]);
		assert_string_equal(name, names[i][1]);
	}
}

TEST(a_perf_maps_latest_whole_line_names_an_address)
{
	static const char text[] = "2000 100 first one\r\n"
				   "nonsense\n"
				   "1ff0 20 recompiled\n"
				   "3000 0 empty\n"
				   "ffffffffffffffff 2 wraps\n"
				   "4000 10 still being writ";
	scoped_fd fd = memfd_create("map", MFD_CLOEXEC);
	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	scoped(perf_map_deinit) struct perf_map map = { 0 };
	assert_true(fd_read_all(fd, sizeof text, &map.text));
	perf_map_index(&map);
	assert_int_equal(map.symbols.count, 2);
	assert_string_equal(perf_map_find(&map, 0x200f), "recompiled");
	assert_string_equal(perf_map_find(&map, 0x2010), "first one");
	assert_null(perf_map_find(&map, 0x2100));
	assert_null(perf_map_find(&map, 0x3000));
	assert_null(perf_map_find(&map, 0x4000));
}
