/* Adding profiles together, and taking one from another. */
#pragma once

#include "profile/profile.h"

/* No sum of a column's values, signs aside, may pass this, so that no total can overflow. */
#define VALUE_SUM_LIMIT (INT64_C(1) << 62)

must_check bool profile_check_compatible(const struct profile *to, const struct profile *from,
					 struct error *err);

/* A profile that has no columns yet takes those of `from`. */
must_check bool profile_merge(struct profile *to, const struct profile *from, struct error *err);

/* The same for a profile of another capture, whose program may have been moved or edited (moves.h). */
must_check bool profile_merge_saved(struct profile *to, const struct profile *from, struct error *err);

/* Adds the base's samples negated and labelled, as pprof does, so that shares can be of the base. */
must_check bool profile_subtract(struct profile *to, const struct profile *base, struct error *err);

bool profile_is_difference(const struct profile *profile);
