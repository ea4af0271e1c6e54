/* What keeps the objects of one type alive: for each, a shortest path from a root. It needs no graph in
 * memory. */
#pragma once

#include "census/python/state.h"

/* After the count. Adds a sample for each path, and takes what it has found out of the types' totals. */
must_check bool find_retainers(struct census *census, struct error *err);
