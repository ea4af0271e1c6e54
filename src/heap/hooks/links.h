/* The dynamic linker's list of modules: which of them can be unloaded, and what it would bind a GOT entry to.
 */
#pragma once

#include "heap/hooks/imports.h"
#include "space/read_log.h"
#include "space/space.h"

/* What stays the same while a program runs. */
struct linker {
	struct space *space;
	import_cache imports;
	uint64_t state;        /* its r_debug */
	size_t permanent;      /* the modules loaded at the start head the list, and are never unloaded */
	uint64_t scope_offset; /* of l_scope in glibc's link_map; 0 if it was not found */
};

struct link {
	uint64_t address, bias, dynamic, name; /* of its link_map, and three fields of that */
	const struct region *region;           /* NULL if it has no code, or could not be read */
};

/* Of the program's own link namespace, in order. */
typedef VEC(struct link) link_vec;

/* Refreshes the linker's address space, into which the links point. */
void links_read(const struct linker *linker, struct read_log *log, link_vec *links);

/* Fills in the rest of a linker whose `state` is set. */
void linker_examine(struct linker *linker, const link_vec *links);

/* The modules in which a lookup on behalf of `link` searches, in order; none if that is not known. */
void link_read_scope(const struct linker *linker, const struct link *link, struct read_log *log,
		     word_vec *scope);

/* The address that the dynamic linker would put in an unbound GOT entry, or 0 if that is not certain. */
uint64_t linker_resolve(struct linker *linker, const link_vec *links, const word_vec *scope,
			const struct import *import);
