/* glibc's malloc, from 2.28 on. */
#pragma once

#include "allocators/glibc/arenas.h"

struct glibc {
	struct heap_walk *walk;
	struct glibc_arenas arenas;
	span_vec room;       /* where mapped chunks and scattered segments can be */
	uint64_t steps_left; /* for the search for those segments */
};

/* Finds the arenas, and claims their memory. */
void glibc_init(struct glibc *glibc, struct heap_walk *walk);
void glibc_deinit(struct glibc *glibc);

/* Takes the mapped chunk or the segment that begins a page with `head`. Returns its end, or 0. */
uint64_t glibc_take_mapping(struct glibc *glibc, uint64_t page, const uint8_t head[CHUNK_HEADER_BYTES]);

/* After those. */
void glibc_walk_arenas(struct glibc *glibc);
