/* What keeps the objects of one type alive: for each, a shortest path from a root. */
#pragma once

#include "census/state.h"
#include "profile/profile.h"

#define FRAME_UNREACHABLE "[nothing reachable]"

/* After a census. `sought` is a type's full name, or its end after a dot. Adds a sample for each path. */
must_check bool find_retainers(struct census *census, const char *sought, uint32_t labels,
			       struct profile *profile, struct error *err);
