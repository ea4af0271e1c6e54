/* /proc/PID/pagemap: which pages hold anything, in memory or in swap. */
#pragma once

#include "base/vec.h"

#include <sys/types.h>

struct span {
	uint64_t start, end;
};

typedef VEC(struct span) span_vec;

/* Sets errno on failure. */
int pagemap_open(pid_t tid);

/* Appends the parts of `range` that lie on such pages. */
void pagemap_committed(int pagemap, struct span range, span_vec *parts);
uint64_t pagemap_committed_bytes(int pagemap, struct span range);

uint64_t spans_size(const span_vec *spans);
