/* The value columns that pidprof knows: their names in pprof, on the command line and in reports. */
#pragma once

#include "profile/profile.h"

#define COLUMN_SAMPLES "samples"
#define COLUMN_CPU "cpu"
#define COLUMN_WALL "wall"
#define COLUMN_GIL "gil"
#define COLUMN_BYTES "inuse_space"
#define COLUMN_COUNT "inuse_objects"
#define COLUMN_ALLOCATED "alloc_space"
#define COLUMN_ALLOCATIONS "alloc_objects"
#define COLUMN_SIZE "mapped_space"
#define COLUMN_RESIDENT "resident_space"
#define COLUMN_PROPORTIONAL "proportional_space"
#define COLUMN_SWAPPED "swapped_space"
#define COLUMN_DUMPED "dumped_space"
#define COLUMN_GROWTH "resident_growth"
#define COLUMN_COMMITTED "committed_space"

/* As --by spells it. */
const char *column_word(const struct profile *profile, int column);

/* As a sentence would: "CPU time". */
const char *column_title(const struct profile *profile, int column);

/* The column that a table shows beside this one, or NO_COLUMN. */
int column_companion(const struct profile *profile, int column);

/* Takes a column's word or its pprof type. */
must_check bool column_choose(const struct profile *profile, const char *word, int *column,
			      struct error *err);
