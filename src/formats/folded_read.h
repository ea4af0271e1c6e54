/* Reading folded stacks: lines of root;...;leaf WEIGHT. */
#pragma once

#include "profile/profile.h"

/* Whether the bytes are text that begins with such a line. */
bool folded_is_likely(const uint8_t *bytes, size_t size);

/* Fills an empty profile. */
must_check bool folded_decode(struct profile *profile, const uint8_t *bytes, size_t size, struct error *err);
