/* Code objects: what each is called, and whether the one at an address is still the same. */
#pragma once

#include "base/table.h"
#include "runtimes/python/reader.h"

/* These two never move or change once made, so the thread that names frames may read them. */
struct code {
	const char *name, *file;
	const uint8_t *lines;
	size_t lines_size;
	int first_line, first_traceable, version;
};

struct python_place {
	const struct code *code;
	int64_t line;
};

/* The code that samples have met, by content. It only grows, so its owner replaces it when it is large. */
struct code_store {
	struct table codes, places;
	byte_vec scratch;
};

#define EMPTY_CODE_STORE ((struct code_store){ .codes = TABLE_OF(struct code) })

void code_store_deinit(struct code_store *store);

bool code_store_is_large(const struct code_store *store);

/* The same place, in a store that may outlive its own. Its code has no line table. */
const struct python_place *code_store_copy_place(struct code_store *store, const struct python_place *place);

/* NULL once the store is full. */
const struct python_place *code_store_place(struct code_store *store, const struct code *code,
					    int64_t position);

/* For a frame that has no bytecode, and so no line. NULL once the store is full. */
const struct code *code_store_named(struct code_store *store, const char *name, const char *file);

/* What was last found at one address of one process. */
struct code_slot {
	const struct code *code;
	uint64_t fingerprint, checked_in_walk;
	int64_t since_ns;
	bool reused; /* by other code, at some time */
};

/* The code at `address` now, or NULL if that is no code object. Reads it at most once in a `walk`. */
const struct code *code_identify(struct code_store *store, struct code_slot *slot, struct reader *reader,
				 uint64_t address, uint64_t walk);

/* It has stayed so long that it will not be freed and replaced in the moment after a stop. */
bool code_slot_is_settled(const struct code_slot *slot, int64_t now_ns);
