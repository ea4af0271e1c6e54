/* A module's dynamic symbols. They are in its loaded segments, so no stripping removes them. */
#pragma once

#include "target/module.h"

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

/* Keeps those that fill a slot with an imported address. */
void dynamic_read_relocations(struct dynamic *dynamic);
const char *dynamic_relocation_name(const struct dynamic *dynamic, const Elf64_Rela *relocation);
