/* Tables for profiles whose frames are not functions: types, reference paths and mappings. */
#pragma once

#include "profile/view.h"

#include <stdio.h>

/* "type" or "mapping"; NULL for a profile of functions. */
const char *listing_subject(const struct view *view);

/* In the place of the statistics. `limit` is 0 for all rows. */
void write_listing(const struct view *view, int limit, FILE *out);

/* Nothing, unless a policy has given the samples components. */
void write_components(const struct view *view, FILE *out);

/* Sums by what lasts from one interval to the next: the type, or the kind of mapping, since mappings move. */
void listing_sum_kinds(const struct view *view, struct table *sums);
