/* The C file that Cython wrote for a module. Its comments tell which source line each statement came from. */
#pragma once

#include "base/table.h"
#include "space/module.h"

struct cython_place {
	const char *file; /* NULL if unknown */
	int line;
};

struct cython_source {
	VEC(struct cython_comment {
		uint64_t c_line;
		struct cython_place place;
	})
	comments;
	struct table files;
	struct table definitions; /* a line's number and the name of a function that it defines */
};

/* Looks at `path`, and then beside the module. Stays empty if the file was written after the module. */
void cython_source_init(struct cython_source *source, const struct module *module, const char *path);
void cython_source_deinit(struct cython_source *source);

/* False if the file is not the one that was compiled. */
bool cython_source_defines(const struct cython_source *source, const char *function, int c_line);

struct cython_place cython_source_place(const struct cython_source *source, int c_line);
