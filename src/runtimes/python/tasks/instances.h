/* Finding objects that nothing lists, by searching the heap for the addresses of their types. */
#pragma once

#include "runtimes/python/stacks.h"

/*
 * An allocator keeps objects of one size together, so most instances are in the few blocks where others have
 * been. Those can be searched often, and the rest of the heap seldom. Start it zeroed.
 */
struct heap_blocks {
	word_vec known; /* sorted */
	word_vec found; /* in the rest, and still part of it */
};

enum search_area { HEAP_WHOLE, HEAP_KNOWN_BLOCKS, HEAP_REST };

void heap_blocks_learn(struct heap_blocks *blocks);
void heap_blocks_deinit(struct heap_blocks *blocks);

/* Start it zeroed, but for the first two. */
struct instance_search {
	struct heap_blocks *blocks;
	enum search_area part;
	const struct space *space;
	int type_offset;
	word_vec types;       /* sorted */
	uint8_t filter[8192]; /* a mark for each type, which rules most words out */
	span_vec spans;       /* that are left to search, the next one last */
	uint64_t swapped_bytes;
	word_vec chunk;
};

/* For the instances of these types and of their subclasses. */
void instance_search_init(struct instance_search *search, struct reader *reader, const struct space *space,
			  const word_vec *types);
void instance_search_deinit(struct instance_search *search);

/*
 * Searches a little further, so that objects can be read before they change. Replaces `found` with the places
 * that look like instances. False at the end.
 */
must_check bool instance_search_next(struct instance_search *search, word_vec *found);
