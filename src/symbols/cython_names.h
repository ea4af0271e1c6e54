/* What Cython's C functions are called in the source, from their symbols and the module's traceback texts. */
#pragma once

#include "symbols/symtab.h"

/* One function of the source is up to three in C, which call each other in this order. */
enum cython_stage { CYTHON_WRAPPER, CYTHON_DEF, CYTHON_CDEF };

struct cython_function {
	char *name;         /* qualified within its module; NULL if this is no function of the source */
	const char *origin; /* the file that it is in, or if that is uncertain its module */
	enum cython_stage stage;
};

static inline void cython_function_deinit(struct cython_function *function)
{
	free(function->name);
}

struct cython_names {
	struct table modules;   /* dotted names; empty unless Cython made this library */
	struct table functions; /* as tracebacks name them, module and all */
	struct table files;
};

/* `elf` may be NULL. */
void cython_names_init(struct cython_names *names, Elf *elf);
void cython_names_deinit(struct cython_names *names);

struct cython_function cython_function_of_symbol(const struct cython_names *names,
						 const struct symtab *symtab, const char *symbol);

/* For a stripped library, where only the method tables name anything. */
struct cython_function cython_function_of_method(const struct cython_names *names, const char *method);
