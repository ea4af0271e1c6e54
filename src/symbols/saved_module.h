/* A module that is known only by the build id, path and range that a saved profile has for it. */
#pragma once

#include "base/table.h"
#include "space/module.h"

/* Where to look, before /usr/lib/debug and the module's own path. Start it zeroed. */
struct debug_places {
	VEC(const char *) directories;
	struct table files; /* a build id -> the path of a file that has it */
};

/* A file; or a directory, which holds files or a tree by build id. The path must outlive the places. */
must_check bool debug_places_add(struct debug_places *places, const char *path, struct error *err);
void debug_places_deinit(struct debug_places *places);

/* Opens a file with that build id, be it the module or its debug file. Close the module even after a failure.
 */
must_check bool saved_module_open(struct module *module, const struct debug_places *places, const char *path,
				  const char *build_id);
void saved_module_close(struct module *module);

/* What was added to the module's addresses. False unless the range is the whole of one segment of code. */
must_check bool saved_module_bias(const struct module *module, uint64_t start, uint64_t end, uint64_t *bias);
