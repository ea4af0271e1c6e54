/* Symbols by address, gathered from every table that a module has. */
#pragma once

#include "base/table.h"
#include "space/module.h"

#include <libelf.h>

struct symbol {
	uint64_t start, end;
	const char *name;
	int binding;
};

struct symtab {
	bool of_variables; /* rather than of functions */
	VEC(struct symbol) symbols;
	struct table names; /* storage for the names that do not point into an open ELF file */
};

/* The names stay in `elf`, which may be NULL. */
void symtab_add_elf(struct symtab *symtab, Elf *elf);

/* The dynamic symbols, and NAME@plt for the stubs that call imported functions. */
void symtab_add_dynamic(struct symtab *symtab, const struct module *module, Elf *elf);

/* Call after adding and before finding. */
void symtab_sort(struct symtab *symtab);

/* `function` is where the address's function starts. A symbol with no size must start there too. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t function);
void symtab_deinit(struct symtab *symtab);

/* A name that any real symbol there overrides. */
void symtab_add_guess(struct symtab *symtab, uint64_t function, const char *name);

/* Does the module define or call CPython's API? */
bool symtab_mentions_python(const struct symtab *symtab);
