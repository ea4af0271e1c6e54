/* glibc's arenas and the segments that they own, found by their shape in a module's variables. */
#pragma once

#include "allocators/glibc/chunks.h"

struct glibc_arena {
	struct span span; /* of its malloc_state */
	uint64_t top_field;
	bool has_fast_bins; /* in the words before that, up to glibc 2.42 */
};

struct glibc_arenas {
	VEC(struct glibc_arena) all; /* each main one, and then the others on its ring */
	VEC(struct segment) segments;
	/* The pattern for those of a main arena that is not in one piece; or zeros. */
	struct segment scattered;
	bool ring_is_broken; /* so some arenas are missing */
};

void glibc_arenas_find(struct glibc_arenas *arenas, struct heap_walk *walk);
void glibc_arenas_deinit(struct glibc_arenas *arenas);
