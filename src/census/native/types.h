/* What a block of malloc's is listed as: its C++ class, or else its size and whether it holds text. */
#pragma once

#include "space/bulk.h"
#include "symbols/classes.h"

struct block_types {
	struct classes classes;
	struct table *texts;
	struct table known; /* a class's name or a size -> an id in `texts` */
};

void block_types_init(struct block_types *types, const struct space *space, struct symbolizer *symbolizer,
		      struct table *texts);
void block_types_deinit(struct block_types *types);

/* An id in `texts`. Moves the window. */
uint32_t block_type(struct block_types *types, struct bulk *bulk, struct span block);

/* Does a block that begins so hold a string, perhaps after a short header? */
bool looks_like_text(const uint8_t *head, size_t size);
