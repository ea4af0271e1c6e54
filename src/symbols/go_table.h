/* The table of functions that the Go runtime needs for itself, and that stripping leaves. */
#pragma once

#include "symbols/symtab.h"

/* Knows the layout of Go 1.18 and later. The names stay in `elf`, which may be NULL. */
void go_table_add(struct symtab *symtab, Elf *elf);
