/* Names for the built-in functions of a stripped Python, or extension, from its method tables. */
#pragma once

#include "symbols/symtab.h"

/* Scans the writable segments for PyMethodDef entries. For a module that has no symbol table. */
void symtab_add_python_methods(struct symtab *symtab, const struct module *module);
