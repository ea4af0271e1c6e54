/* Any word that has the value of an address within a block is taken for a pointer to it. */
#pragma once

#include "census/graph/graph.h"
#include "census/job.h"
#include "space/bulk.h"

/* Blocks that are near each other, with a table from a stretch of addresses to the first block in it. */
struct block_cluster {
	uint64_t start, end;
	size_t first_slot;
	unsigned slot_bits;
};

struct pointer_finder {
	struct graph *graph;
	struct bulk *bulk;
	/* Also pointers that are not aligned or have a tag in their top bits, for when none may be missed. */
	bool is_thorough;
	VEC(struct block_cluster) clusters;
	id_vec slots;
	struct span all;
};

struct pointer_visitor {
	/* `place` is where the pointer is. It may yet lead between blocks. */
	void (*visit)(struct pointer_visitor *self, uint64_t place, uint64_t address);
	uint32_t header_bytes; /* before a block, to which a pointer counts as well; or 0 */
};

/* Puts the graph's nodes in order of address. */
void pointer_finder_init(struct pointer_finder *finder, struct graph *graph, struct bulk *bulk,
			 bool is_thorough);
void pointer_finder_deinit(struct pointer_finder *finder);

/* The node that holds an address, or NO_ID. */
uint32_t pointer_target(const struct pointer_finder *finder, uint64_t address);

void pointers_in_word(const struct pointer_finder *finder, uint64_t place, uint64_t word,
		      struct pointer_visitor *visitor);

void pointers_in_bytes(const struct pointer_finder *finder, uint64_t place, struct bytes bytes,
		       struct pointer_visitor *visitor);

/* Leaves out the pages that are not committed. */
void pointers_in_span(const struct pointer_finder *finder, struct span span, struct pointer_visitor *visitor);

/* Gives the graph its edges. */
must_check bool pointers_link_blocks(const struct pointer_finder *finder, struct census_job *job,
				     struct error *err);
