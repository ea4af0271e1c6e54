/* Naming a saved profile's frames from debug files that the capture lacked. */
#pragma once

#include "profile/profile.h"
#include "symbols/saved_module.h"

/* Changes only frames that have no source, and says so in a note. */
void profile_name_late(struct profile *profile, const struct debug_places *places);
