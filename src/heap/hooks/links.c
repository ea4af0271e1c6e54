#include "heap/hooks/links.h"

#include "base/table.h"
#include "base/text.h"

#include <limits.h>
#include <link.h>

enum { LINK_LIMIT = 8192, WORD = sizeof(uint64_t) };

static const struct region *region_of(const struct space *space, const struct link *link)
{
	vec_each (region, &space->regions) {
		const Elf64_Phdr *dynamic =
			region->bias == link->bias ? image_segment(&region->module->image, PT_DYNAMIC) : NULL;
		if (dynamic && region->bias + dynamic->p_vaddr == link->dynamic)
			return region;
	}
	return NULL;
}

/* The list first: a module is mapped before it is listed, so the regions then lack none that is still
 * there. */
void links_read(const struct linker *linker, struct read_log *log, link_vec *links)
{
	struct link_map map;
	links->count = 0;
	for (uint64_t at = read_log_word(log, linker->state + offsetof(struct r_debug, r_map));
	     at && links->count < LINK_LIMIT && read_log_read(log, at, &map, sizeof map);
	     at = (uintptr_t)map.l_next)
		vec_push(links,
			 (struct link){ at, map.l_addr, (uintptr_t)map.l_ld, (uintptr_t)map.l_name, NULL });
	space_refresh_modules(linker->space);
	vec_each (link, links)
		link->region = region_of(linker->space, link);
}

/* Enters the names that a DT_NEEDED entry may know the module by, unless an earlier module has them. */
static void enter_names(struct table *places, const struct link *link, size_t place,
			const struct space *space)
{
	char path[PATH_MAX] = "";
	space_read_some(space, link->name, path, sizeof path - 1);
	scoped_free char *soname =
		link->region ? dynamic_string_tag(link->region->module, DT_SONAME, 0) : NULL;
	const char *names[] = { path_base(path), soname ? path_base(soname) : "" };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		bool added;
		size_t *first = table_put(places, names[i], strlen(names[i]), &added);
		*first = added ? place : *first;
	}
}

/* What the program needs, directly or not, was loaded at the start; and so was all that is listed before. */
static size_t count_permanent(const struct linker *linker, const link_vec *links)
{
	scoped_table places = TABLE_OF(size_t);
	uint64_t own_bias = 0;
	bool has_own = space_read(linker->space, linker->state + offsetof(struct r_debug, r_ldbase),
				  &own_bias, WORD);
	size_t count = MIN(links->count, 1);
	for (size_t i = 0; i < links->count; i++) {
		enter_names(&places, &links->items[i], i, linker->space);
		count = has_own && own_bias && links->items[i].bias == own_bias ? i + 1 : count;
	}
	for (size_t i = 0; i < count; i++) {
		const struct region *region = links->items[i].region;
		for (size_t nth = 0; region; nth++) {
			scoped_free char *needed = dynamic_string_tag(region->module, DT_NEEDED, nth);
			if (!needed)
				break;
			uint32_t id = table_find(&places, path_base(needed), strlen(path_base(needed)));
			if (id != NO_ID)
				count = MAX(count, *(size_t *)table_value(&places, id) + 1);
		}
	}
	return count;
}

/*
 * glibc keeps the rest of a link_map private, and moves it. These fields have always stood together, and
 * in the program's own they point to each other:
 *
 *     struct r_scope_elem *l_scope_mem[4]; size_t l_scope_max; struct r_scope_elem **l_scope;
 *     struct r_scope_elem *l_local_scope[2];
 */
static uint64_t find_scope_offset(const struct link *program, const struct space *space)
{
	enum { SCOPE_ROOM = 4, SEARCHED_WORDS = 256 };
	uint64_t words[SEARCHED_WORDS];
	size_t count = space_read_some(space, program->address, words, sizeof words) / WORD;
	for (size_t first = 0, at = SCOPE_ROOM + 1; at + 1 < count; first++, at++)
		if (words[at] == program->address + first * WORD && words[at - 1] == SCOPE_ROOM &&
		    words[first] == words[at + 1] && words[first] - program->address < first * WORD)
			return at * WORD;
	return 0;
}

void linker_examine(struct linker *linker, const link_vec *links)
{
	linker->permanent = count_permanent(linker, links);
	linker->scope_offset = links->count ? find_scope_offset(links->items, linker->space) : 0;
}

/* RTLD_DEEPBIND and DT_SYMBOLIC show only here: they put a list of the module's own before the global one. */
void link_read_scope(const struct linker *linker, const struct link *link, struct read_log *log,
		     word_vec *scope)
{
	enum { LISTS_READ = 2 };
	uint64_t lists = linker->scope_offset ? read_log_word(log, link->address + linker->scope_offset) : 0;
	scope->count = 0;
	for (uint64_t i = 0, at; lists && i < LISTS_READ && (at = read_log_word(log, lists + i * WORD));
	     i++) {
		struct {
			uint64_t items;
			uint32_t count;
		} list = { 0 };
		if (!read_log_read(log, at, &list, WORD + sizeof list.count) || list.count > LINK_LIMIT)
			return;
		vec_reserve(scope, scope->count + list.count);
		if (!read_log_read(log, list.items, scope->items + scope->count, list.count * WORD))
			return;
		scope->count += list.count;
	}
}

static const struct link *link_at(const link_vec *links, uint64_t address)
{
	vec_each (link, links)
		if (link->address == address)
			return link;
	return NULL;
}

/* Code comes before the dynamic section. A library of data alone, as ICU's is, defines no function. */
static bool has_code(const struct space *space, const struct link *link)
{
	vec_each (region, &space->regions)
		if (region->start >= link->bias && region->start < link->dynamic)
			return true;
	return false;
}

/* The cases in which glibc's lookup is sure to accept the definition. */
static bool versions_agree(struct symbol_version wanted, struct symbol_version offered)
{
	return wanted.known && offered.known &&
	       (wanted.hash && offered.hash ? wanted.hash == offered.hash : !offered.hidden);
}

uint64_t linker_resolve(struct linker *linker, const link_vec *links, const word_vec *scope,
			const struct import *import)
{
	vec_each (address, scope) {
		const struct link *link = link_at(links, *address);
		if (!link || (!link->region && has_code(linker->space, link)))
			return 0;
		if (!link->region)
			continue;
		const struct module_imports *symbols = imports_of(&linker->imports, link->region->module);
		const struct definition *found = &symbols->defines[import->name];
		if (!symbols->whole)
			return 0;
		if (found->address)
			return found->size && versions_agree(import->version, found->version)
				       ? found->address + link->bias
				       : 0;
	}
	return 0;
}
