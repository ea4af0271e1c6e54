/* The memory of a core file's process, by mapping and by kind. */
#pragma once

#include "maps/usage.h"
#include "space/core.h"

/* A core does not say what was resident, shared or swapped. */
void profile_add_core_columns(struct profile *profile);

/* The profile gets only notes. */
void core_list_usages(const struct core *core, struct usages *usages, struct profile *profile);
