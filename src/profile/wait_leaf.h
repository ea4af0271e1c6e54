/* The frame, such as "[waiting in read]", in which a wall-time stack ends if its thread was not running. */
#pragma once

#include "profile/profile.h"

/* For a set of labels; to be freed, or NULL. `with_object` adds the lock or the file. */
char *wait_leaf_text(const struct profile *profile, uint32_t labels, bool with_object);
