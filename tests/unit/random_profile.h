#pragma once

#include "profile/profile.h"

/* Initialises a profile of recursive stacks over a few functions and threads. */
void random_profile(struct profile *profile, uint64_t seed);
