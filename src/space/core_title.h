/* The command line of a core's process. */
#pragma once

#include "space/core.h"

/* As the process had last set it; to be freed. It ends in "..." if it may have been longer. */
char *core_title(const struct core *core);
