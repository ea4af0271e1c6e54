#include "symbols/classes.h"

#include "base/text.h"
#include "symbols/demangle.h"

enum { WORD = sizeof(uint64_t), NAME_LIMIT_BYTES = 4000, VTABLE_LIMIT = 1 << 18, REJECTED_SLOTS = 1 << 16 };

void classes_init(struct classes *classes, const struct space *space, struct symbolizer *symbolizer)
{
	*classes = (struct classes){ space, symbolizer, .by_vtable = TABLE_OF(struct class_names) };
	classes->rejected = allocate(REJECTED_SLOTS, sizeof *classes->rejected);
	vec_each (region, &space->regions)
		vec_each (segment, &region->module->image.segments) {
			uint64_t start = region->bias + segment->p_vaddr;
			if (segment->p_type == PT_LOAD)
				vec_push(&classes->modules,
					 (struct loaded_module){ start, start + segment->p_memsz, region });
		}
	vec_sort(&classes->modules, compare_leading_words);
}

void classes_deinit(struct classes *classes)
{
	for (uint32_t id = 0; id < table_count(&classes->by_vtable); id++) {
		struct class_names *names = table_value(&classes->by_vtable, id);
		free(names->one);
		free(names->array);
	}
	table_deinit(&classes->by_vtable);
	vec_deinit(&classes->modules);
	free(classes->rejected);
}

static uint64_t read_word(const struct classes *classes, uint64_t address)
{
	uint64_t word;
	return address % WORD == 0 &&
			       space_read_bulk(classes->space, address, &word, sizeof word) == sizeof word
		       ? word
		       : 0;
}

/* A type_info is an object whose second word is its type's mangled name. */
static bool read_mangled_name(const struct classes *classes, uint64_t type_info, char name[NAME_LIMIT_BYTES])
{
	uint64_t text = read_word(classes, type_info + WORD);
	size_t size = vec_find_range(&classes->modules, text)
			      ? space_read_bulk(classes->space, text, name, NAME_LIMIT_BYTES - 1)
			      : 0;
	name[size] = 0;
	return *name;
}

static bool describes_class(const struct classes *classes, uint64_t type_info)
{
	char kind[NAME_LIMIT_BYTES];
	uint64_t own_vtable = read_word(classes, type_info);
	return own_vtable && read_mangled_name(classes, read_word(classes, own_vtable - WORD), kind) &&
	       text_starts(kind, "N10__cxxabiv1") && text_ends(kind, "class_type_infoE");
}

/* Takes over `text`. */
static char *after(char *text, const char *prefix)
{
	char *rest = text && text_starts(text, prefix) ? text_copy(text + strlen(prefix)) : NULL;
	free(text);
	return rest;
}

/* Before the place that objects point to, a vtable has the distance to the whole object and a type_info. */
static char *name_class(struct classes *classes, const struct region *region, uint64_t vtable)
{
	uint64_t before[2], offset;
	if (space_read_bulk(classes->space, vtable - sizeof before, before, sizeof before) != sizeof before ||
	    before[0])
		return NULL;
	if (!before[1]) {
		char *symbol = space_find_region(classes->space, read_word(classes, vtable))
				       ? symbolizer_name_variable(classes->symbolizer, region->module,
								  vtable - region->bias, &offset)
				       : NULL;
		return after(symbol, "vtable for ");
	}
	char name[NAME_LIMIT_BYTES];
	if (!describes_class(classes, before[1]) || !read_mangled_name(classes, before[1], name))
		return NULL;
	/* gcc puts a star before the name of a class that is local to its file. */
	scoped_free char *symbol = text_format("_ZTS%s", name + (*name == '*'));
	return after(demangle(symbol), "typeinfo name for ");
}

static struct class_names names_of(struct classes *classes, uint64_t word)
{
	const struct loaded_module *module = word % WORD ? NULL : vec_find_range(&classes->modules, word);
	if (!module)
		return (struct class_names){ 0 };
	uint32_t id = table_find(&classes->by_vtable, &word, sizeof word);
	if (id != NO_ID)
		return *(struct class_names *)table_value(&classes->by_vtable, id);
	uint64_t *rejected = &classes->rejected[word / WORD % REJECTED_SLOTS];
	char *name = *rejected == word || table_count(&classes->by_vtable) >= VTABLE_LIMIT
			     ? NULL
			     : name_class(classes, module->region, word);
	if (!name) {
		*rejected = word;
		return (struct class_names){ 0 };
	}
	struct class_names *names = table_put(&classes->by_vtable, &word, sizeof word, NULL);
	*names = (struct class_names){ name, text_format("%s[]", name) };
	return *names;
}

const char *classes_of_word(struct classes *classes, uint64_t word)
{
	return names_of(classes, word).one;
}

const char *classes_of_block(struct classes *classes, const uint64_t head[CLASS_HEAD_BYTES / 8],
			     uint64_t size)
{
	const char *name = classes_of_word(classes, head[0]);
	return name || !head[0] || head[0] >= size / WORD ? name : names_of(classes, head[1]).array;
}
