/* What each module of a profile is called. */
#pragma once

#include "profile/profile.h"

/*
 * By mapping; the array is to be freed. A name has no directory, since hosts and releases keep one module in
 * different places, unless a process had two modules of that name. It is "" for what is not native code.
 */
const char **module_names_of(const struct profile *profile);
