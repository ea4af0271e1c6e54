/* Cython's functions as frames of their own, each after the C function that it was compiled to. */
#pragma once

#include "symbols/cython_names.h"
#include "symbols/cython_source.h"
#include "symbols/source_frame.h"

struct cython {
	struct cython_names names;
	struct table sources; /* the path of a C file -> struct cython_source */
	bool is_stripped;
};

/* A zeroed one is that of any other library. */
void cython_init(struct cython *cython, Elf *elf, bool is_stripped);
void cython_deinit(struct cython *cython);

/* `frames` are the C functions at the address. */
void cython_add_frames(struct cython *cython, const struct module *module, const struct symtab *symtab,
		       uint64_t address, source_frames *frames);
