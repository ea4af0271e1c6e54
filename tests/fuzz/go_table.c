/* Reads Go's table of functions. The input is how many bytes to cut from a valid one, and damage to it. */
#include "symbols/go_table.h"
#include "../unit/tiny_elf.h"
#include "fuzz.h"

#include <sanitizer/asan_interface.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, size };
	scoped_free struct tiny_elf *file = allocate(1, sizeof *file);
	tiny_add_go_table(file, (const char *[]){ "runtime.main", "main.main", "main.(*T).f" }, 3, 0x20);
	uint8_t *table = file->pages[TINY_GOPCLNTAB];
	size_t cut = take_byte(&input), *table_size = &file->sizes[TINY_GOPCLNTAB];
	*table_size -= MIN(cut, *table_size);
	damage(table, input);
	tiny_finish(file);
	ASAN_POISON_MEMORY_REGION(table + *table_size, TINY_PAGE_BYTES - *table_size);

	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)file->pages, sizeof file->pages);
	scoped(symtab_deinit) struct symtab symtab = { 0 };
	go_table_add(&symtab, elf);
	symtab_sort(&symtab);
	EXPECT(size || symtab.symbols.count == 3);
	vec_each (symbol, &symtab.symbols) {
		EXPECT((uintptr_t)symbol->name + strlen(symbol->name) - (uintptr_t)table < *table_size);
		const struct symbol *found = symtab_find(&symtab, symbol->start, symbol->start);
		EXPECT(!found || found->start <= symbol->start);
	}
	elf_end(elf);
	return 0;
}
