/* Source trees that two profiles have in different directories. */
#pragma once

#include "profile/profile.h"

/* By function of `from`: the file in which `to` has it, or else its own. The array is to be freed. */
const char **moved_files_find(const struct profile *to, const struct profile *from);
