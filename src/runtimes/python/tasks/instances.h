/* Finding objects that nothing lists, by searching the heap for the addresses of their types. */
#pragma once

#include "runtimes/python/stacks.h"

/* Start it zeroed. */
struct instance_search {
	const struct space *space;
	int type_offset;
	word_vec types;      /* sorted */
	uint64_t filter[64]; /* a bit for each type, which rules most words out */
	span_vec spans;      /* that are left to search, the next one last */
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
