/* Why a process is as large as it is, in one sentence that says what to do next. */
#pragma once

#include "allocators/totals.h"

/* To be freed. `outside` is the anonymous memory that no known allocator has. */
char *conclusion_of(const struct heap_totals *totals, uint64_t outside, uint64_t shared, bool has_python,
		    bool has_unknown);
