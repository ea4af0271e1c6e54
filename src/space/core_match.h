/* Finding the files that a core's process had loaded, and telling them from others of the same name. */
#pragma once

#include "space/core.h"

/* A descriptor of the very file, sought under `root`; or -1, with a note in the core that says why. */
int core_match_image(struct core *core, const struct core_image *loaded, int root);
