/* CPython's own copy of mimalloc, from the headers of its segments. */
#pragma once

#include "allocators/walk.h"

void mimalloc_walk(struct heap_walk *walk);
