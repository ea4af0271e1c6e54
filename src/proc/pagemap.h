/* /proc/PID/pagemap: which pages hold anything, in memory or in swap. */
#pragma once

#include "base/span.h"

#include <sys/types.h>

/* A larger range is taken to have no pages, since reading its entries would take seconds. */
#define PAGEMAP_RANGE_LIMIT_BYTES (UINT64_C(4) << 40)

/* Sets errno on failure. */
int pagemap_open(pid_t tid);

/* Appends the parts of `range` that lie on such pages. */
void pagemap_committed(int pagemap, size_t page_bytes, struct span range, span_vec *parts);

/* The same, but without those in swap, whose size it returns. */
uint64_t pagemap_resident(int pagemap, size_t page_bytes, struct span range, span_vec *parts);

/*
 * Has MADV_GUARD_INSTALL made the page with this number a guard? The first kernels that can do so show it
 * only as swapped.
 */
bool pagemap_is_guard(int pagemap, uint64_t page, bool may_be_swapped);

/*
 * Is any of its pages one that the process shares until it writes there, as after a fork? Looks at no more
 * than PAGEMAP_SHARING_PAGES.
 */
enum { PAGEMAP_SHARING_PAGES = 512 };
bool pagemap_any_copy_on_write(int pagemap, size_t page_bytes, struct span range);
