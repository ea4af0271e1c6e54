#include "symbols/die_name.h"

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/demangle.h"

#include <dwarf.h>

enum { REFERENCE_LIMIT = 16, SCOPE_LIMIT = 32, NAME_PART_LIMIT_BYTES = 1024 };

bool die_is_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_module || tag == DW_TAG_subprogram;
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
	Dwarf_Die found = *die, next;
	Dwarf_Attribute link;
	for (int i = 0; i < REFERENCE_LIMIT; i++) {
		if (!(dwarf_attr(&found, DW_AT_abstract_origin, &link) ||
		      dwarf_attr(&found, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &next))
			break;
		found = next;
	}
	return found;
}

void die_names_init(struct die_names *names)
{
	*names = (struct die_names){ .known = TABLE_OF(char *), .children = TABLE_OF(word_vec) };
}

void die_names_deinit(struct die_names *names)
{
	for (uint32_t id = 0; id < table_count(&names->known); id++)
		free(*(char **)table_value(&names->known, id));
	for (uint32_t id = 0; id < table_count(&names->children); id++)
		free(((word_vec *)table_value(&names->children, id))->items);
	table_deinit(&names->known);
	table_deinit(&names->children);
}

/*
 * Moves `parent` to its child that contains `inner`; false if `inner` is itself a child. DWARF entries have
 * no link to their parents, but are stored in order, so it is the last child that starts before `inner`.
 */
static bool child_around(struct die_names *names, Dwarf_Die *parent, const Dwarf_Die *inner)
{
	bool added;
	word_vec *children = table_put(&names->children, &parent->addr, sizeof parent->addr, &added);
	Dwarf_Die child;
	for (bool more = added && !dwarf_child(parent, &child); more; more = !dwarf_siblingof(&child, &child))
		vec_push(children, (uintptr_t)child.addr);
	size_t before =
		count_at_most(children->items, children->count, sizeof(uint64_t), (uintptr_t)inner->addr);
	return before && children->items[before - 1] != (uintptr_t)inner->addr &&
	       dwarf_die_addr_die(dwarf_cu_getdwarf(parent->cu),
				  (void *)(uintptr_t)children->items[before - 1], parent);
}

/* To be freed. A lambda's class has no name, so its line tells it from the function's other lambdas. */
static char *scope_name(Dwarf_Die *scope)
{
	const char *name = dwarf_diename(scope);
	int line;
	if (name || dwarf_tag(scope) == DW_TAG_namespace)
		return text_format("%.*s", NAME_PART_LIMIT_BYTES, name ? name : "(anonymous namespace)");
	return dwarf_decl_line(scope, &line) ? text_copy("{lambda}") : text_format("{lambda:%d}", line);
}

static char *qualified_name(struct die_names *names, Dwarf_Die *declaration, const char *name)
{
	Dwarf_Die scope;
	char *prefix = text_copy("");
	bool has_unit = dwarf_diecu(declaration, &scope, NULL, NULL);
	for (int depth = 0; has_unit && depth < SCOPE_LIMIT && child_around(names, &scope, declaration);
	     depth++) {
		if (!die_is_scope(dwarf_tag(&scope)))
			continue;
		scoped_free char *outer = prefix;
		scoped_free char *part = scope_name(&scope);
		prefix = text_format("%s%s::", outer, part);
	}
	scoped_free char *whole_prefix = prefix;
	return text_format("%s%.*s", whole_prefix, NAME_PART_LIMIT_BYTES, name);
}

static char *make_name(struct die_names *names, Dwarf_Die *die, Dwarf_Die *declaration)
{
	Dwarf_Attribute attribute;
	const char *symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
	if (!symbol)
		symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
	if (symbol && (text_starts(symbol, "_Z") || text_starts(symbol, "_R")))
		return demangle(symbol);
	/* gcc gives no linkage name to a C++ function that is local to its file. */
	const char *name = dwarf_diename(die);
	return name ? qualified_name(names, declaration, name) : NULL;
}

const char *die_name(struct die_names *names, Dwarf_Die *die)
{
	Dwarf_Die declaration = die_declaration(die);
	bool added;
	char **name = table_put(&names->known, &declaration.addr, sizeof declaration.addr, &added);
	if (added)
		*name = make_name(names, die, &declaration);
	return *name;
}
