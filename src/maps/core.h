/* The memory of a core file's process, by mapping and by kind. */
#pragma once

#include "profile/profile.h"
#include "space/core.h"

/* A core does not say what was resident, shared or swapped. */
void profile_add_core_columns(struct profile *profile);

/* Adds a sample for each mapping, the command and the core's notes. */
void core_add_to_profile(const struct core *core, struct profile *profile);
