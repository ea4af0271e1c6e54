/* Sets of files named after a time: they never replace earlier ones, and old sets can be dropped. */
#pragma once

#include "formats/format.h"

struct output {
	char *path; /* NULL for standard output */
	const struct format *format;
};

typedef VEC(struct output) output_vec;

void output_vec_deinit(output_vec *outputs);

/* Copies `patterns` with the time put before each name's ending, and a number too if need be. */
output_vec file_set_name(const output_vec *patterns, int64_t time_ns);

/* Held from naming a set until it is written: two pidprofs may end in the same second. */
int file_set_lock(const char *directory);

/* The sets that this run has written, oldest first. */
typedef VEC(output_vec) file_sets;

/* Takes over `set`, and deletes the files of all but the latest `keep` sets. */
void file_sets_add(file_sets *sets, output_vec *set, size_t keep);
void file_sets_deinit(file_sets *sets);
