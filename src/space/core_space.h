/* The address space in a core file. Code and constants that it leaves out come from the files that match. */
#pragma once

#include "space/core.h"
#include "space/space.h"

/*
 * Takes over `root`, under which the core's paths are sought, and adds a note to the core for each file that
 * will not do. `core` must stay in place until space_deinit.
 */
struct space space_of_core(struct core *core, struct root *root, struct modules *modules);

/* The same under the directory that --root names. */
must_check bool space_open_core(struct space *space, struct core *core, const char *root,
				struct modules *modules, struct error *err);
