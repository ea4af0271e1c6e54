/* Who holds how much: the graph of all objects that can be reached. */
#pragma once

#include "census/python/state.h"

/* After the count. Adds a sample for each chain of owners, and takes what it has found out of the types'
 * totals. */
must_check bool find_retained(struct census *census, struct error *err);
