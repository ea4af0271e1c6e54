/* The C++ class of an object, from its vtable. The Itanium ABI's type information outlasts stripping. */
#pragma once

#include "base/table.h"
#include "space/space.h"
#include "symbols/symbolizer.h"

/* What classes_of_block needs of a block's start. */
enum { CLASS_HEAD_BYTES = 16 };

struct class_names {
	char *one, *array; /* NULL if the address is no vtable's */
};

struct loaded_module {
	uint64_t start, end;
	const struct region *region;
};

/* Valid while the space's modules are not refreshed, and so are the names that it gives. */
struct classes {
	const struct space *space;
	struct symbolizer *symbolizer; /* for code that was built with -fno-rtti */
	VEC(struct loaded_module) modules;
	struct table by_vtable;
	uint64_t *rejected; /* recent addresses that are no vtable's; a heap may point at millions */
};

void classes_init(struct classes *classes, const struct space *space, struct symbolizer *symbolizer);
void classes_deinit(struct classes *classes);

/* The class of a whole object that begins with this word; NULL if it is none, or only a later base of one. */
const char *classes_of_word(struct classes *classes, uint64_t word);

/* The same for an allocated block, and "Class[]" if new[] has put a count first. */
const char *classes_of_block(struct classes *classes, const uint64_t head[CLASS_HEAD_BYTES / 8],
			     uint64_t size);
