/* Names for generated code, from the /tmp/perf-PID.map that JIT compilers write. */
#pragma once

#include "space/module.h"

struct perf_symbol {
	uint64_t start, end;
	const char *name; /* points into `text`, so the higher of two pointers is from the later line */
};

struct perf_map {
	VEC(struct perf_symbol) symbols;
	uint64_t longest; /* the largest size, which bounds the search among symbols that overlap */
	byte_vec text;
};

/* Replaces the symbols with those of an open file. */
void perf_map_read(struct perf_map *map, int fd);

/* Reads the process's file again if it has grown. */
void perf_map_refresh(struct perf_map *map, const struct module *generated);

/* A JIT compiler reuses addresses, so the latest line wins. NULL if there is none. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);
void perf_map_deinit(struct perf_map *map);
