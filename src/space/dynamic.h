/* A module's dynamic symbols. They are in its loaded segments, so no stripping removes them. */
#pragma once

#include "space/module.h"

struct dynamic {
	const struct module *module;
	VEC(Elf64_Dyn) tags;
	VEC(Elf64_Sym) symbols;
	VEC(Elf64_Rela) relocations;
	char *names;
	size_t names_size;
};

/* A module with no dynamic section has no symbols. */
void dynamic_init(struct dynamic *dynamic, const struct module *module);
void dynamic_deinit(struct dynamic *dynamic);

const char *dynamic_name(const struct dynamic *dynamic, const Elf64_Sym *symbol);

/* Keeps those that fill a GOT entry or a variable with an imported address. */
void dynamic_read_relocations(struct dynamic *dynamic);
const char *dynamic_relocation_name(const struct dynamic *dynamic, const Elf64_Rela *relocation);

struct symbol_version {
	bool known, hidden;
	uint32_t hash; /* of its name; 0 if the symbol has none */
};

/* Of a symbol that the module defines or imports. */
struct symbol_version dynamic_version(const struct dynamic *dynamic, size_t symbol);

/* The text of the `nth` tag of a kind such as DT_NEEDED, to be freed; or NULL. Reads no symbols. */
char *dynamic_string_tag(const struct module *module, int64_t kind, size_t nth);
