/* The full name of a function in DWARF. */
#pragma once

#include "base/table.h"

#include <elfutils/libdw.h>

struct die_names {
	struct table known;    /* a declaration -> its name */
	struct table children; /* a scope -> the addresses of its entries */
};

void die_names_init(struct die_names *names);
void die_names_deinit(struct die_names *names);

/* A namespace, type or function: something whose name qualifies those within it. */
bool die_is_scope(int tag);

/* The entry that first declares the function, which all of its copies refer to. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* NULL if it has none. */
const char *die_name(struct die_names *names, Dwarf_Die *die);
