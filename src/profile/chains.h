/* Chains of calls that only pass their time on, and would fill the top of a table. */
#pragma once

#include "profile/totals.h"

/*
 * `ranked` is by cumulative figures; among equals, callers are moved before their callees. Gives for each row
 * how many of those after it can be folded into one line. To be freed.
 */
size_t *chains_find(const struct totals *totals, id_vec *ranked);
