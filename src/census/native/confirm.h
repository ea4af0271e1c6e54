/*
 * A leaked block stays allocated and never changes. One that only seemed lost, because an allocator was
 * moving it at the instant of the copy or its pointer is disguised, soon does.
 */
#pragma once

#include "census/graph/reach.h"
#include "census/native/pointers.h"

/* Walks the running process again, and adds a root for each lost block that is no longer as in the copy. */
must_check bool confirm_lost(const struct pointer_finder *finder, const struct reach *reach,
			     struct census_job *job, struct error *err);
