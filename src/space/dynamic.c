#include "space/dynamic.h"

#include <limits.h>

enum { TAG_LIMIT = 4096, VERSION_LIMIT = 4096, SYMBOL_LIMIT = 4 << 20, NAMES_LIMIT_BYTES = 256 << 20 };

static uint64_t tag_value(const struct dynamic *dynamic, int64_t wanted)
{
	vec_each (tag, &dynamic->tags) {
		if (tag->d_tag == wanted)
			return tag->d_un.d_val;
		if (tag->d_tag == DT_NULL)
			break;
	}
	return 0;
}

/* glibc relocates these addresses in memory; musl and the vDSO leave them as in the file. */
static uint64_t tag_address(const struct dynamic *dynamic, int64_t wanted)
{
	const struct module *module = dynamic->module;
	uint64_t address = tag_value(dynamic, wanted);
	return module->kind == MODULE_MEMORY && address >= module->bias ? address - module->bias : address;
}

/* The GNU hash table gives no count: the last symbol ends the chain of the highest bucket. 0 if it is empty.
 */
static size_t count_by_gnu_hash(const struct module *module, uint64_t table)
{
	struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
	} header;
	if (!module_read(module, table, &header, sizeof header) || header.buckets > SYMBOL_LIMIT)
		return 0;
	uint64_t buckets_at = table + sizeof header + header.bloom_words * sizeof(uint64_t);
	scoped_free uint32_t *buckets = allocate(header.buckets, sizeof *buckets);
	if (!module_read(module, buckets_at, buckets, header.buckets * sizeof *buckets))
		return 0;
	size_t last = 0;
	for (uint32_t i = 0; i < header.buckets; i++)
		last = MAX(last, buckets[i]);
	if (last < header.first_symbol)
		return 0;
	uint64_t chains_at = buckets_at + header.buckets * sizeof *buckets;
	for (uint32_t link; last < SYMBOL_LIMIT; last++)
		if (!module_read(module, chains_at + (last - header.first_symbol) * sizeof link, &link,
				 sizeof link) ||
		    link & 1)
			break;
	return last + 1;
}

static size_t count_symbols(const struct dynamic *dynamic)
{
	uint64_t table = tag_address(dynamic, DT_HASH);
	uint32_t sizes[2];
	if (table && module_read(dynamic->module, table, sizes, sizeof sizes))
		return sizes[1];
	table = tag_address(dynamic, DT_GNU_HASH);
	return table ? count_by_gnu_hash(dynamic->module, table) : 0;
}

/* A program that exports nothing has an empty hash table, but its relocations name all that it imports. */
static size_t count_by_relocations(struct dynamic *dynamic)
{
	size_t count = 0;
	dynamic_read_relocations(dynamic);
	vec_each (relocation, &dynamic->relocations)
		count = MAX(count, ELF64_R_SYM(relocation->r_info) + 1);
	return count;
}

static bool read_tags(struct dynamic *dynamic, const struct module *module)
{
	*dynamic = (struct dynamic){ .module = module };
	const Elf64_Phdr *segment = image_segment(&module->image, PT_DYNAMIC);
	if (!segment)
		return false;
	size_t count = MIN(segment->p_filesz / sizeof(Elf64_Dyn), TAG_LIMIT);
	vec_extend(&dynamic->tags, count);
	return module_read(module, segment->p_vaddr, dynamic->tags.items, count * sizeof(Elf64_Dyn));
}

void dynamic_init(struct dynamic *dynamic, const struct module *module)
{
	if (!read_tags(dynamic, module))
		return;
	size_t size = tag_value(dynamic, DT_STRSZ);
	size = MIN(size, NAMES_LIMIT_BYTES);
	dynamic->names = allocate(size + 1, 1);
	dynamic->names_size = module_read_some(module, tag_address(dynamic, DT_STRTAB), dynamic->names, size);

	size_t count = count_symbols(dynamic);
	count = count ? count : count_by_relocations(dynamic);
	count = MIN(count, SYMBOL_LIMIT);
	vec_reserve(&dynamic->symbols, count);
	size = module_read_some(module, tag_address(dynamic, DT_SYMTAB), dynamic->symbols.items,
				count * sizeof(Elf64_Sym));
	dynamic->symbols.count = size / sizeof(Elf64_Sym);
}

void dynamic_deinit(struct dynamic *dynamic)
{
	free(dynamic->tags.items);
	free(dynamic->symbols.items);
	free(dynamic->relocations.items);
	free(dynamic->names);
}

const char *dynamic_name(const struct dynamic *dynamic, const Elf64_Sym *symbol)
{
	return symbol->st_name < dynamic->names_size ? dynamic->names + symbol->st_name : "";
}

static void read_relocation_table(struct dynamic *dynamic, int64_t address_tag, int64_t size_tag)
{
	uint64_t address = tag_address(dynamic, address_tag), left = tag_value(dynamic, size_tag);
	const struct arch *arch = dynamic->module->image.arch;
	Elf64_Rela chunk[1024];
	for (size_t got; (got = module_read_some(dynamic->module, address, chunk, MIN(left, sizeof chunk)));
	     address += got, left -= got) {
		for (size_t i = 0; i < got / sizeof *chunk && dynamic->relocations.count < SYMBOL_LIMIT;
		     i++) {
			uint64_t type = ELF64_R_TYPE(chunk[i].r_info);
			if (type == arch->relocation_jump_slot || type == arch->relocation_global_data ||
			    (type == arch->relocation_absolute && !chunk[i].r_addend))
				vec_push(&dynamic->relocations, chunk[i]);
		}
	}
}

void dynamic_read_relocations(struct dynamic *dynamic)
{
	dynamic->relocations.count = 0;
	read_relocation_table(dynamic, DT_JMPREL, DT_PLTRELSZ);
	read_relocation_table(dynamic, DT_RELA, DT_RELASZ);
}

const char *dynamic_relocation_name(const struct dynamic *dynamic, const Elf64_Rela *relocation)
{
	size_t index = ELF64_R_SYM(relocation->r_info);
	return index < dynamic->symbols.count ? dynamic_name(dynamic, &dynamic->symbols.items[index]) : "";
}

/* These two give 0 if there is no version of that number. */
static uint32_t defined_version(const struct dynamic *dynamic, uint16_t number)
{
	Elf64_Verdef version = { .vd_next = 1 };
	uint64_t at = tag_address(dynamic, DT_VERDEF);
	for (int i = 0; at && version.vd_next && i < VERSION_LIMIT &&
			module_read(dynamic->module, at, &version, sizeof version);
	     i++, at += version.vd_next)
		if (version.vd_ndx == number)
			return version.vd_hash;
	return 0;
}

static uint32_t needed_version(const struct dynamic *dynamic, uint16_t number)
{
	Elf64_Verneed file = { .vn_next = 1 };
	int left = VERSION_LIMIT;
	for (uint64_t at = tag_address(dynamic, DT_VERNEED);
	     at && file.vn_next && left-- > 0 && module_read(dynamic->module, at, &file, sizeof file);
	     at += file.vn_next) {
		Elf64_Vernaux version = { .vna_next = 1 };
		for (uint64_t in = at + file.vn_aux;
		     version.vna_next && left-- > 0 &&
		     module_read(dynamic->module, in, &version, sizeof version);
		     in += version.vna_next)
			if (version.vna_other == number)
				return version.vna_hash;
	}
	return 0;
}

struct symbol_version dynamic_version(const struct dynamic *dynamic, size_t symbol)
{
	enum { HIDDEN = 0x8000 };
	uint64_t table = tag_address(dynamic, DT_VERSYM);
	uint16_t entry = VER_NDX_GLOBAL;
	if (table && !module_read(dynamic->module, table + symbol * sizeof entry, &entry, sizeof entry))
		return (struct symbol_version){ 0 };
	uint16_t number = entry & (HIDDEN - 1);
	if (number <= VER_NDX_GLOBAL)
		return (struct symbol_version){ true, entry & HIDDEN, 0 };
	uint32_t hash = needed_version(dynamic, number);
	hash = hash ? hash : defined_version(dynamic, number);
	return (struct symbol_version){ hash, entry & HIDDEN, hash };
}

char *dynamic_string_tag(const struct module *module, int64_t kind, size_t nth)
{
	scoped(dynamic_deinit) struct dynamic dynamic;
	char text[PATH_MAX] = "";
	if (!read_tags(&dynamic, module))
		return NULL;
	vec_each (tag, &dynamic.tags) {
		if (tag->d_tag == DT_NULL)
			break;
		if (tag->d_tag != kind || nth--)
			continue;
		module_read_some(module, tag_address(&dynamic, DT_STRTAB) + tag->d_un.d_val, text,
				 sizeof text - 1);
		return text_copy(text);
	}
	return NULL;
}
