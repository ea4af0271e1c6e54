/* The text of the /tmp/perf-PID.map in which JIT compilers name the code that they generate. */
#pragma once

#include "base/vec.h"

enum { PERF_SYMBOL_SIZE_BITS = 24 };

struct perf_symbol {
	uint64_t start, end;
	const char *name; /* points into the text, so the higher of two pointers is from the later line */
};

struct perf_map {
	VEC(struct perf_symbol) symbols;
	uint64_t longest; /* the largest size, which bounds the search among symbols that overlap */
	byte_vec text;
};

/* Moves `*at` past the next whole line that has a symbol, and ends the name with a NUL. */
must_check bool perf_map_next(char **at, const char *end, struct perf_symbol *symbol);

/* Makes the symbols from the text. */
void perf_map_index(struct perf_map *map);

/* A JIT compiler reuses addresses, so the latest line wins. NULL if there is none. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);
void perf_map_deinit(struct perf_map *map);
