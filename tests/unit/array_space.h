/* An address space whose mappings are arrays, for tests that need no process. */
#pragma once

#include "space/space.h"

enum array_kind {
	ARRAY_DATA,
	ARRAY_GENERATED, /* code that is in no file */
	ARRAY_FILE,      /* a whole file, mapped as code */
	ARRAY_LOST_FILE, /* the same, but the file cannot be opened */
};

struct array_mapping {
	enum array_kind kind;
	uint64_t start;
	const void *bytes;
	size_t size;
};

#define ARRAY_PATH "/no/such/folder/tiny.so"

/* The mappings are in order of address, and outlive the space. Its modules are opened already. */
struct space space_of_arrays(const struct array_mapping *mappings, size_t count, struct modules *modules);
