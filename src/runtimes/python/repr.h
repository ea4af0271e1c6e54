/* An object as text, like repr's but short, and without running any of the target's code. */
#pragma once

#include "runtimes/python/types.h"

#define REPR_UNREADABLE "<unreadable>"

/* To be freed. Any address will do: the work and the length are bounded. Names in it are not yet cleaned. */
char *repr_of(struct types *types, uint64_t object);
