/* What the figures of one or more processes rest on, and the notes that say how far to trust them. */
#pragma once

#include "profile/profile.h"

struct estimate {
	size_t processes, live_samples;
	int64_t samples, older_bytes;
	uint64_t least_interval, widest_interval;
	bool fixed_interval;
	double variance; /* of the live bytes */
	double lost_bytes;
	double exceeded_bytes; /* the memory of a process whose live blocks come to more; or 0 */
	bool target_gone;
};

void estimate_add(struct estimate *to, const struct estimate *more);
void estimate_add_notes(const struct estimate *estimate, struct profile *profile);

/* The notes that say what may be missing. */
void estimate_add_warnings(const struct estimate *estimate, struct profile *profile);
