/* Free chunks whose headers say that they are in use: those in the threads' caches and in the fast bins. */
#pragma once

#include "allocators/glibc/arenas.h"

/* The addresses of their blocks, in order. */
void glibc_list_cached(struct heap_walk *walk, const struct glibc_arenas *arenas, word_vec *cached);

/* Is it one of those, and not given out since? May move the window. */
bool glibc_is_cached(struct bulk *bulk, const word_vec *cached, uint64_t block);
