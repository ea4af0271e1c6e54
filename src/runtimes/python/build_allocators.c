#include "runtimes/python/build_allocators.h"

#include "arch/arch.h"
#include "space/dynamic.h"

enum { WORD = sizeof(uint64_t), RELOCATION_LIMIT = 1 << 22 };

struct search {
	const struct build *build;
	VEC(Elf64_Rela) relocations;
};

static void read_relocations(struct search *search)
{
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, search->build->module);
	uint64_t address = 0, size = 0;
	vec_each (tag, &dynamic.tags) {
		address = tag->d_tag == DT_RELA ? tag->d_un.d_ptr : address;
		size = tag->d_tag == DT_RELASZ ? tag->d_un.d_val : size;
	}
	size_t count = MIN(size / sizeof(Elf64_Rela), RELOCATION_LIMIT);
	vec_reserve(&search->relocations, count + 1);
	search->relocations.count = module_read_some(search->build->module, address,
						     search->relocations.items, count * sizeof(Elf64_Rela)) /
				    sizeof(Elf64_Rela);
}

/* lld leaves a pointer zero in the file, and has its value only in the relocation. */
static bool read_first_values(const struct search *search, uint64_t address, uint64_t *words, size_t count)
{
	if (address % WORD || !module_read(search->build->module, address, words, count * WORD))
		return false;
	vec_each (relocation, &search->relocations)
		if (relocation->r_offset - address < count * WORD && !ELF64_R_SYM(relocation->r_info))
			words[(relocation->r_offset - address) / WORD] = (uint64_t)relocation->r_addend;
	return true;
}

static bool is_code(const struct module *module, uint64_t address)
{
	vec_each (segment, &module->image.segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - segment->p_vaddr < segment->p_memsz)
			return address != 0;
	return false;
}

/* CPython's own functions need no context. A debug build's do, and are so left out. */
static bool is_table(const struct search *search, const uint64_t *words, size_t count)
{
	for (size_t i = TABLE_MALLOC; i < count; i++)
		if (!is_code(search->build->module, words[i]))
			return false;
	return !words[TABLE_CONTEXT];
}

static bool read_table(const struct search *search, uint64_t address, enum domain domain,
		       struct allocator_table *table)
{
	size_t count = domain == DOMAIN_ARENAS ? ARENA_TABLE_WORDS : TABLE_WORDS;
	*table = (struct allocator_table){ .address = address };
	return read_first_values(search, address, table->words, count) &&
	       is_table(search, table->words, count);
}

/* Up to 3.11 a table is a variable of its own, and its user begins by reading one of its first three words.
 */
static bool find_by_user(const struct search *search, struct span user, enum domain domain,
			 struct allocator_table *table)
{
	const struct module *module = search->build->module;
	uint8_t code[64];
	size_t size = module_read_some(module, user.start, code, MIN(user.end - user.start, sizeof code));
	uint64_t variable = arch_first_variable_read(module->image.arch, code, size, user.start);
	for (uint64_t back = 0; variable && back < ARENA_TABLE_WORDS; back++)
		if (read_table(search, variable - back * WORD, domain, table))
			return true;
	return false;
}

/* From 3.12 they are early in _PyRuntime: three in a row, the debug hooks' three, and the arenas'. */
static bool find_in_runtime(const struct search *search, struct allocator_table tables[DOMAINS])
{
	enum { SEARCHED_WORDS = 512, DEBUG_WORDS = 1 + TABLE_WORDS, ROW_WORDS = DOMAIN_ARENAS * TABLE_WORDS };
	uint64_t runtime = search->build->symbols[SYMBOL_RUNTIME], words[SEARCHED_WORDS + TABLE_WORDS];
	if (!read_first_values(search, runtime, words, COUNT_OF(words)))
		return false;
	uint64_t at = 0;
	while (at < SEARCHED_WORDS && !is_table(search, words + at, TABLE_WORDS))
		at++;
	for (enum domain domain = 0; domain < DOMAIN_ARENAS; domain++)
		if (!read_table(search, runtime + (at + (uint64_t)domain * TABLE_WORDS) * WORD, domain,
				&tables[domain]))
			return false;
	/* 3.13 put a word of flags between. */
	at += ROW_WORDS + DOMAIN_ARENAS * DEBUG_WORDS + (search->build->layout.version >= 313 ? 1U : 0U);
	return read_table(search, runtime + at * WORD, DOMAIN_ARENAS, &tables[DOMAIN_ARENAS]);
}

bool build_find_allocators(const struct build *build, struct allocator_table tables[DOMAINS])
{
	struct search search = { .build = build };
	read_relocations(&search);
	bool in_runtime = build->layout.version >= 312,
	     found = !in_runtime || find_in_runtime(&search, tables);
	for (enum domain domain = 0; !in_runtime && found && domain < DOMAINS; domain++)
		found = find_by_user(&search, build->allocator_users[domain], domain, &tables[domain]);
	vec_deinit(&search.relocations);
	return found &&
	       memcmp(tables[DOMAIN_MEMORY].words, tables[DOMAIN_OBJECTS].words, sizeof tables->words) == 0;
}
