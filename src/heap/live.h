/* The sampled blocks and mappings that have not been released. */
#pragma once

#include "heap/allocation_table.h"
#include "heap/stub/area.h"
#include "space/space.h"

struct live_item {
	uint64_t start, end;
	double weight; /* how many like it it stands for */
	uint32_t site;
	uint32_t key;    /* of a block: its place in the shared table */
	bool is_segment; /* a mapping that shmat made */
};

struct live {
	struct stub_shared *shared;
	size_t page_bytes;
	VEC(struct live_item) blocks;
	uint32_t *block_by_key;         /* its index + 1 */
	VEC(struct live_item) mappings; /* in order, and disjoint */
	uint64_t unmappings_seen;
};

void live_init(struct live *live, struct stub_shared *shared, size_t page_bytes);
void live_deinit(struct live *live);

/* Enters a block where the stub will find it. Fails if its bucket is full. */
must_check bool live_add_block(struct live *live, struct live_item block);

/* Takes back the block that was added last, whose thread has gone on without waiting. */
void live_retract_block(struct live *live, struct live_item block);

void live_add_mapping(struct live *live, struct live_item mapping);

/* Applies the munmap calls that the stub has noted. */
void live_follow_unmappings(struct live *live);

void live_renumber_sites(struct live *live, const uint32_t *new_ids);

/* False once it has been freed. It reads only the shared table, so it needs no lock. */
bool live_has_block(const struct live *live, const struct live_item *block);

/* Forgets the blocks that have been freed. */
void live_sweep(struct live *live);

/* Both add to the live values, and return the variance of the bytes. `space` is NULL after an exit. */
double live_item_count(struct live_item item, double count, const struct space *space, double *values);
double live_count_mappings(struct live *live, const struct space *space, const struct allocation_table *from,
			   struct allocation_table *to);
