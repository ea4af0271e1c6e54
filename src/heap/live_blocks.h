/*
 * The live blocks at one moment, by site and C++ type. Reading them is slow, and sampled calls would wait for
 * the tracker's lock, so this works on copies.
 */
#pragma once

#include "heap/live.h"

struct live_blocks {
	const struct live *live;
	VEC(struct live_item) blocks;
	struct space space; /* it borrows the modules; zero after an exit */
};

/* Under the lock. `sites` gives each site's id in the table to count in. `space` is NULL after an exit. */
void live_blocks_init(struct live_blocks *blocks, const struct live *live, const uint32_t *sites,
		      const struct process *process, const struct space *space);
void live_blocks_deinit(struct live_blocks *blocks);

/* Without the lock, but before any module is released. Returns the variance of the bytes. */
double live_blocks_count(const struct live_blocks *blocks, struct symbolizer *symbolizer,
			 struct allocation_table *to);
