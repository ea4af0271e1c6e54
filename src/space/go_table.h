/*
 * The table of functions that Go's runtime needs for itself, and that stripping leaves: their names, lines,
 * inlined calls and frame sizes. It has had this form since Go 1.18. Addresses are the link-time ones.
 */
#pragma once

#include "space/image.h"

#include <gelf.h>

struct go_bytes {
	const uint8_t *at;
	size_t size;
};

/* It points into the ELF file and the image. A zeroed one has no functions. */
struct go_table {
	const struct image *image;
	struct go_bytes file;
	uint8_t instruction_unit; /* in bytes */
	bool since_1_20;
	uint64_t header, module_data; /* the second starts with a pointer to the first */
	uint64_t text;                /* where Go's code starts, which with cgo is not where .text does */
	uint32_t function_count;
	struct go_bytes names, units, files, values, functions, function_data;
};

struct go_function {
	uint64_t start, end;
	const char *name;
	int start_line;    /* 0 before Go 1.20 */
	bool is_outermost; /* Go's own tracebacks end here */
	bool writes_sp;    /* in ways that go_frame_bytes does not follow */
	uint32_t record;   /* its offset in `functions` */
};

/* A place in the source. The texts are in the table, and the file may be NULL. */
struct go_call {
	const char *name, *file;
	int start_line, line;
};

enum { GO_INLINE_LIMIT = 64 };

/* Of any version. `elf` may be NULL, here and below. */
bool elf_is_go(Elf *elf);

/* Leaves it zeroed if the file has no table in a known form. `elf` must be in memory. */
bool go_table_init(struct go_table *table, Elf *elf, const struct image *image);

must_check bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);

/* A linear search, which is short for the runtime's functions since they come first. */
must_check bool go_function_named(const struct go_table *table, const char *name,
				  struct go_function *function);

/* Shorter than the function if the file is. */
struct go_bytes go_function_code(const struct go_table *table, const struct go_function *function);

/* How far below its value at the function's start SP is at `address`; negative if unknown. */
int32_t go_frame_bytes(const struct go_table *table, const struct go_function *function, uint64_t address);

/* The calls that are inlined at `address`, innermost first, and last the function itself. Returns how many.
 */
size_t go_calls_at(const struct go_table *table, const struct go_function *function, uint64_t address,
		   struct go_call calls[GO_INLINE_LIMIT]);
