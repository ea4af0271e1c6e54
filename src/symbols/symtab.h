/* Function symbols by address, gathered from every table that a module has. */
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
	VEC(struct symbol) symbols;
	struct table names; /* those that no open ELF file holds */
};

/* The names stay in `elf`, which may be NULL. */
void symtab_add_elf(struct symtab *symtab, Elf *elf);

/* The dynamic symbols, and NAME@plt for the stubs that call imported functions. */
void symtab_add_dynamic(struct symtab *symtab, const struct module *module, Elf *elf);

/* Call after adding and before finding. */
void symtab_sort(struct symtab *symtab);

/* A symbol with no size counts only if `function`, the start of the code around the address, is its own. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t function);
void symtab_deinit(struct symtab *symtab);

/* A name that any real symbol there overrides. */
void symtab_add_guess(struct symtab *symtab, uint64_t function, const char *name);

bool symtab_mentions_python(const struct symtab *symtab);
