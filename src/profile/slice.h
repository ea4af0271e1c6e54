/* Keeping a part of a capture's time. */
#pragma once

#include "profile/profile.h"

/* Both count from the capture's start. */
struct time_range {
	int64_t from_ns, to_ns; /* the second may be NEVER */
};

must_check bool profile_slice(struct profile *profile, struct time_range range, struct error *err);
