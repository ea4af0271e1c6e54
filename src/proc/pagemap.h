/* /proc/PID/pagemap: which pages hold anything, in memory or in swap. */
#pragma once

#include "base/span.h"

#include <sys/types.h>

/* Sets errno on failure. */
int pagemap_open(pid_t tid);

/* Appends the parts of `range` that lie on such pages. */
void pagemap_committed(int pagemap, size_t page_bytes, struct span range, span_vec *parts);
