/* /proc/PID/pagemap: which pages hold anything, in memory or in swap. */
#pragma once

#include "base/span.h"

#include <sys/types.h>

/* Sets errno on failure. */
int pagemap_open(pid_t tid);

/* Appends the parts of `range` that lie on such pages. */
void pagemap_committed(int pagemap, struct span range, span_vec *parts);
uint64_t pagemap_committed_bytes(int pagemap, struct span range);
