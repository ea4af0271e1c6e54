/* How much resident memory each allocator has in use, and how much free. */
#pragma once

#include "allocators/walk.h"

struct allocator_totals {
	uint64_t by_use[PART_USE_COUNT];
	uint64_t spare;     /* of what is free: in stretches that the allocator has merely kept */
	uint64_t trimmable; /* of the rest: whole pages, which malloc_trim would return */
};

struct heap_totals {
	struct allocator_totals of[ALLOCATOR_COUNT];
	struct heap_part free_run; /* neighbours in a fast bin are not merged, so this does it */
};

void heap_totals_add(struct heap_totals *totals, const struct bulk *bulk, const struct heap_part *part);

/* Call it after each walk. */
void heap_totals_end(struct heap_totals *totals, const struct bulk *bulk);

uint64_t heap_totals_sum(const struct heap_totals *totals, enum part_use use);
