/* The full name of a function in DWARF. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* A namespace, type or function: something whose name qualifies those within it. */
bool die_is_scope(int tag);

/* The entry that first declares the function, which all of its copies refer to. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* To be freed; NULL if it has none. */
char *die_name(Dwarf_Die *die);
