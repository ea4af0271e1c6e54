/* Where a thread waits, in terms that mean the same in every profile of a capture. */
#pragma once

#include "profile/mixed.h"

struct wait_place {
	uint64_t hash;    /* of the functions' names; never 0 */
	uint64_t program; /* a hash of the path of the executable at the root, or 0 */
	uint32_t depth;   /* in the program's frames, without those of the library that waits for it */
	bool may_be_idle; /* the call can wait for work, as a sleep, a mutex or a disk cannot */
};

struct wait_place wait_place_of(const struct profile *profile, const struct frame_roles *roles,
				uint32_t sample);

/* A loop waits for work nearer the root than its jobs wait for anything. */
static inline bool wait_place_encloses(struct wait_place outer, struct wait_place inner)
{
	return outer.may_be_idle && outer.depth < inner.depth;
}
