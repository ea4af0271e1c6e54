#include "symbols/go_table.h"

#include "space/sections.h"

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

/* The runtime's pcHeader, functab and the start of its _func. */
struct go_header {
	uint32_t magic, sizes;
	uint64_t function_count, file_count, text;
	uint64_t names, units, files, values, functions; /* offsets from the header */
};

struct go_range {
	uint32_t start, function, end; /* the end is the next entry's start */
};

struct go_function {
	uint32_t start, name;
};

static bool take(const Elf_Data *table, uint64_t offset, void *to, size_t size)
{
	if (!table || !table->d_buf || offset > table->d_size || size > table->d_size - offset)
		return false;
	memcpy(to, (const char *)table->d_buf + offset, size);
	return true;
}

static const char *name_at(const Elf_Data *table, uint64_t offset)
{
	enum { NAME_LIMIT_BYTES = 4096 };
	if (offset >= table->d_size)
		return NULL;
	const char *name = (const char *)table->d_buf + offset;
	return *name && memchr(name, 0, MIN(table->d_size - offset, NAME_LIMIT_BYTES)) ? name : NULL;
}

void go_table_add(struct symtab *symtab, Elf *elf)
{
	GElf_Shdr section;
	Elf_Scn *found = elf_section_named(elf, ".gopclntab", &section);
	if (!found)
		found = elf_section_named(elf, ".data.rel.ro.gopclntab", &section);
	const Elf_Data *table = elf_rawdata(found, NULL);
	struct go_header header;
	/* Without the start of Go's code, which cgo moves within .text, every name could be wrong. */
	if (!take(table, 0, &header, sizeof header) ||
	    (header.magic != GO_1_18_MAGIC && header.magic != GO_1_20_MAGIC) || !header.text)
		return;
	struct go_range range;
	struct go_function function;
	for (uint64_t i = 0;
	     i < header.function_count &&
	     take(table, header.functions + i * offsetof(struct go_range, end), &range, sizeof range) &&
	     take(table, header.functions + range.function, &function, sizeof function);
	     i++) {
		const char *name = name_at(table, header.names + function.name);
		if (name)
			vec_push(&symtab->symbols,
				 (struct symbol){ header.text + range.start, header.text + range.end, name,
						  STB_GLOBAL });
	}
}
