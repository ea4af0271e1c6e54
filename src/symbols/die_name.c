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

/* Entries have no link to their parents, but lie in order: the last child not after `inner` holds it. */
static bool child_around(Dwarf_Die *parent, const Dwarf_Die *inner)
{
	Dwarf_Die child, next;
	if (dwarf_child(parent, &child))
		return false;
	while (dwarf_siblingof(&child, &next) == 0 && (char *)next.addr <= (char *)inner->addr)
		child = next;
	*parent = child;
	return (char *)child.addr < (char *)inner->addr;
}

static const char *scope_name(Dwarf_Die *scope)
{
	const char *name = dwarf_diename(scope);
	return name ? name : dwarf_tag(scope) == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
}

static char *qualified_name(Dwarf_Die *declaration, const char *name)
{
	Dwarf_Die scope;
	char *prefix = text_copy("");
	bool has_unit = dwarf_diecu(declaration, &scope, NULL, NULL);
	for (int depth = 0; has_unit && depth < SCOPE_LIMIT && child_around(&scope, declaration); depth++) {
		if (!die_is_scope(dwarf_tag(&scope)))
			continue;
		scoped_free char *outer = prefix;
		prefix = text_format("%s%.*s::", outer, NAME_PART_LIMIT_BYTES, scope_name(&scope));
	}
	scoped_free char *whole_prefix = prefix;
	return text_format("%s%.*s", whole_prefix, NAME_PART_LIMIT_BYTES, name);
}

char *die_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
	if (!symbol)
		symbol = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
	if (symbol && (text_starts(symbol, "_Z") || text_starts(symbol, "_R")))
		return demangle(symbol);
	/* gcc gives no linkage name to a C++ function that is local to its file. */
	const char *name = dwarf_diename(die);
	Dwarf_Die declaration = die_declaration(die);
	return name ? qualified_name(&declaration, name) : NULL;
}
