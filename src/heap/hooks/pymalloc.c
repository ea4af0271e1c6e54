#include "heap/hooks/pymalloc.h"

enum { WORD = sizeof(uint64_t), LAYER_LIMIT = 4 };

static const enum hook hooks[TABLE_WORDS] = { [TABLE_MALLOC] = HOOK_PYTHON_MALLOC,
					      [TABLE_CALLOC] = HOOK_PYTHON_CALLOC,
					      [TABLE_REALLOC] = HOOK_PYTHON_REALLOC,
					      [TABLE_FREE] = HOOK_PYTHON_FREE };

void pymalloc_examine(struct pymalloc *pymalloc, const struct build *build, struct space *space)
{
	struct allocator_table *tables = pymalloc->tables;
	if (!build)
		return;
	pymalloc->examined = true;
	pymalloc->obstacle = build->layout.version == 207  ? "Python 2.7's allocator cannot be replaced"
			     : build->layout.free_threaded ? "a free-threaded Python has mimalloc linked in"
			     : !build_find_allocators(build, tables)
				     ? "pidprof cannot find this build's allocator functions"
				     : NULL;
	/* A build without pymalloc takes everything from malloc. */
	if (pymalloc->obstacle ||
	    tables[DOMAIN_RAW].words[TABLE_MALLOC] == tables[DOMAIN_OBJECTS].words[TABLE_MALLOC])
		return;
	vec_each (region, &space->regions)
		if (region->module == build->module && !pymalloc->home.module)
			pymalloc->home = *region;
	module_hold(space->modules, build->module);
	for (enum domain domain = 0; domain < DOMAINS; domain++) {
		tables[domain].address += pymalloc->home.bias;
		for (int i = TABLE_MALLOC; i < TABLE_WORDS; i++)
			tables[domain].words[i] += pymalloc->home.bias;
	}
}

uint64_t pymalloc_real(const struct pymalloc *pymalloc, enum hook hook)
{
	for (int i = TABLE_MALLOC; pymalloc->home.module && i < TABLE_WORDS; i++)
		if (hooks[i] == hook)
			return pymalloc->tables[DOMAIN_OBJECTS].words[i];
	return pymalloc->home.module && hook == HOOK_PYTHON_ARENA
		       ? pymalloc->tables[DOMAIN_ARENAS].words[TABLE_MALLOC]
		       : 0;
}

static bool is_interpreters(const struct pymalloc *pymalloc, uint64_t address, uint32_t permission)
{
	vec_each (segment, &pymalloc->home.module->image.segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & permission &&
		    address - pymalloc->home.bias - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

/*
 * The context of tracemalloc's functions is its copy of the table that they replaced, which it puts back when
 * it stops. That of the debug hooks is a letter for the domain, and then such a copy.
 */
static uint64_t table_under(const struct pymalloc *pymalloc, const uint64_t words[TABLE_WORDS],
			    struct read_log *log)
{
	uint64_t context = words[TABLE_CONTEXT];
	if (context % WORD || !is_interpreters(pymalloc, context, PF_W) ||
	    !is_interpreters(pymalloc, words[TABLE_MALLOC], PF_X))
		return 0;
	uint64_t first = read_log_word(log, context);
	return first == 'm' || first == 'o' ? context + WORD : context;
}

static enum pymalloc_use find_in_domain(const struct pymalloc *pymalloc, enum domain domain,
					const uint64_t entries[HOOK_COUNT], struct read_log *log,
					pymalloc_pointer_vec *pointers)
{
	uint64_t table = pymalloc->tables[domain].address, words[TABLE_WORDS];
	for (int layer = 0; table && layer < LAYER_LIMIT && read_log_read(log, table, words, sizeof words);
	     layer++, table = table_under(pymalloc, words, log)) {
		size_t first = pointers->count;
		for (size_t i = TABLE_MALLOC; i < TABLE_WORDS; i++)
			if (words[i] == pymalloc->tables[domain].words[i] || words[i] == entries[hooks[i]])
				vec_push(pointers,
					 (struct pymalloc_pointer){ hooks[i], table + i * WORD, words[i] });
		if (pointers->count > first)
			return pointers->count - first == TABLE_WORDS - 1 ? PYMALLOC_IN_USE
									  : PYMALLOC_REPLACED;
		if (words[TABLE_MALLOC] == pymalloc->tables[DOMAIN_RAW].words[TABLE_MALLOC])
			return PYMALLOC_YIELDS_TO_MALLOC;
	}
	return PYMALLOC_REPLACED;
}

enum pymalloc_use pymalloc_find_pointers(const struct pymalloc *pymalloc, const uint64_t entries[HOOK_COUNT],
					 struct read_log *log, pymalloc_pointer_vec *pointers)
{
	enum pymalloc_use memory = find_in_domain(pymalloc, DOMAIN_MEMORY, entries, log, pointers),
			  objects = find_in_domain(pymalloc, DOMAIN_OBJECTS, entries, log, pointers);
	uint64_t address = pymalloc->tables[DOMAIN_ARENAS].address + (uint64_t)TABLE_MALLOC * WORD,
		 value = read_log_word(log, address);
	/* Another source of arenas may take them from malloc, and their bytes would count twice. */
	if (value != pymalloc_real(pymalloc, HOOK_PYTHON_ARENA) && value != entries[HOOK_PYTHON_ARENA])
		return PYMALLOC_REPLACED;
	vec_push(pointers, (struct pymalloc_pointer){ HOOK_PYTHON_ARENA, address, value });
	return memory == objects ? objects : PYMALLOC_REPLACED;
}
