/*
 * Reads Go's table of functions. The input is damage to a valid one and to the module data that points to it:
 * triples of an offset's high part, whose lowest bit picks one of the two, its low byte, and a byte.
 */
#include "space/go_table.h"
#include "../unit/tiny_elf.h"
#include "fuzz.h"

enum { FUNCTION_BYTES = 0x20, FUNCTION_COUNT = 3 };

static bool is_within(const struct tiny_elf *file, const char *text)
{
	return (uintptr_t)text + strlen(text) - (uintptr_t)file->pages < sizeof file->pages;
}

static void read_at(const struct tiny_elf *file, const struct go_table *table, uint64_t address,
		    bool is_whole)
{
	struct go_function function;
	if (!go_function_at(table, address, &function)) {
		EXPECT(!is_whole);
		return;
	}
	EXPECT(function.start <= address && address < function.end);
	struct go_bytes code = go_function_code(table, &function);
	EXPECT(!code.size || (size_t)(code.at - file->pages[0]) + code.size <= sizeof file->pages);
	struct go_call calls[GO_INLINE_LIMIT];
	size_t count = go_calls_at(table, &function, address, calls);
	for (size_t i = 0; i < count; i++)
		EXPECT(is_within(file, calls[i].name) && (!calls[i].file || is_within(file, calls[i].file)));
	int32_t frame_bytes = go_frame_bytes(table, &function, address);
	if (is_whole && address - function.start >= FUNCTION_BYTES / 2)
		EXPECT(frame_bytes == 24 && count == 2 && calls[0].line == 21 && calls[1].line == 11);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped_free struct tiny_elf *file = allocate(1, sizeof *file);
	tiny_add_go_table(file, (const char *[]){ "runtime.main", "main.main", "main.(*T).f" },
			  FUNCTION_COUNT, FUNCTION_BYTES);
	for (size_t at = 0; at + 2 < size; at += 3)
		file->pages[bytes[at] & 1 ? TINY_GO_MODULE : TINY_GOPCLNTAB]
			   [(bytes[at] & 2) << 7 | bytes[at + 1]] = bytes[at + 2];
	tiny_finish(file);

	scoped(image_deinit) struct image image = { 0 };
	memcpy(image.first_page, file->pages[0], sizeof image.first_page);
	EXPECT(image_parse(&image, NULL, NULL));
	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)file->pages, sizeof file->pages);
	struct go_table table;
	go_table_init(&table, elf, &image);
	for (unsigned offset = 0; offset < FUNCTION_COUNT * FUNCTION_BYTES; offset += FUNCTION_BYTES / 4)
		read_at(file, &table, tiny_address(TINY_TEXT) + offset, size < 3);
	struct go_function function;
	EXPECT(go_function_named(&table, "main.main", &function) || size >= 3);
	elf_end(elf);
	return 0;
}
