/* The buffer through which the kernel passes one CPU's records. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>

struct perf_ring {
	int cpu, fd;
	struct perf_event_mmap_page *control;
	size_t bytes;  /* a power of two */
	uint64_t head; /* as of perf_ring_begin */
};

/* Takes over `fd`, an event on that CPU. Sets errno on failure. */
must_check bool perf_ring_open(struct perf_ring *ring, int cpu, int fd, size_t bytes);
void perf_ring_close(struct perf_ring *ring);

/* Fixes the set of records to be read. The first is at the control page's `data_tail`. */
void perf_ring_begin(struct perf_ring *ring);

/* The record at `*position`, which moves on; or NULL. One that wraps round the end is joined in `joined`. */
const uint64_t *perf_ring_next(const struct perf_ring *ring, uint64_t *position, word_vec *joined,
			       size_t *size);

/* Lets the kernel write over those records. */
void perf_ring_end(struct perf_ring *ring);
