/* jemalloc 5, as a library or linked into the program. */
#pragma once

#include "allocators/walk.h"

void jemalloc_walk(struct heap_walk *walk);
