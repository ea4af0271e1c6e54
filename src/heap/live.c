#include "heap/live.h"

#include "base/clock.h"
#include "base/text.h"

#include <malloc.h>
#include <unistd.h>

enum { KEYS = BUCKETS * BUCKET_KEYS, MAPPING_LIMIT = 1 << 18 };

#define WRITER_WAIT_NS (10 * MILLISECOND)

void live_init(struct live *live, struct stub_shared *shared, size_t page_bytes)
{
#ifdef M_MMAP_THRESHOLD
	/* glibc would raise this at the first free, and then clear, and so make resident, all of each later
	 * table. */
	mallopt(M_MMAP_THRESHOLD, KEYS * sizeof(uint32_t));
#endif
	*live = (struct live){ .shared = shared,
			       .page_bytes = page_bytes,
			       .block_by_key = allocate(KEYS, sizeof(uint32_t)) };
}

void live_deinit(struct live *live)
{
	vec_deinit(&live->blocks);
	vec_deinit(&live->mappings);
	free(live->block_by_key);
}

static _Atomic uint64_t *key_at(const struct live *live, uint32_t key)
{
	return &live->shared->keys[key / BUCKET_KEYS][key % BUCKET_KEYS];
}

bool live_add_block(struct live *live, struct live_item block)
{
	uint32_t bucket = bucket_of(block.start);
	block.key = NO_ID;
	/* The same address again means that its free was missed: the old block is gone. */
	for (uint32_t key = bucket * BUCKET_KEYS; key < (bucket + 1) * BUCKET_KEYS; key++)
		if (*key_at(live, key) == block.start || (!*key_at(live, key) && block.key == NO_ID))
			block.key = key;
	if (block.key == NO_ID)
		return false;
	if (!live->block_by_key[block.key]) {
		vec_push(&live->blocks, block);
		live->block_by_key[block.key] = (uint32_t)live->blocks.count;
	}
	live->blocks.items[live->block_by_key[block.key] - 1] = block;
	live->shared->occupied[bucket / 64] |= occupied_bit(bucket);
	*key_at(live, block.key) = block.start;
	return true;
}

void live_retract_block(struct live *live, struct live_item block)
{
	for (uint32_t i = 0; i < BUCKET_KEYS; i++)
		atomic_compare_exchange_strong(key_at(live, bucket_of(block.start) * BUCKET_KEYS + i),
					       &(uint64_t){ block.start }, 0);
}

bool live_has_block(const struct live *live, const struct live_item *block)
{
	return (*key_at(live, block->key) & ~(uint64_t)KEY_MOVING) == block->start;
}

void live_sweep(struct live *live)
{
	size_t kept = 0;
	vec_each (block, &live->blocks) {
		bool alive = live_has_block(live, block), occupied = false;
		live->block_by_key[block->key] = alive ? (uint32_t)kept + 1 : 0;
		uint32_t bucket = block->key / BUCKET_KEYS;
		for (uint32_t i = 0; !alive && i < BUCKET_KEYS; i++)
			occupied |= live->shared->keys[bucket][i] != 0;
		if (!alive && !occupied)
			live->shared->occupied[bucket / 64] &= ~occupied_bit(bucket);
		if (alive)
			live->blocks.items[kept++] = *block;
	}
	live->blocks.count = kept;
}

void live_renumber_sites(struct live *live, const uint32_t *new_ids)
{
	vec_each (block, &live->blocks)
		block->site = new_ids[block->site];
	vec_each (mapping, &live->mappings)
		mapping->site = new_ids[mapping->site];
}

static void insert_mapping(struct live *live, size_t at, struct live_item mapping)
{
	vec_reserve(&live->mappings, live->mappings.count + 1);
	memmove(live->mappings.items + at + 1, live->mappings.items + at,
		(live->mappings.count++ - at) * sizeof mapping);
	live->mappings.items[at] = mapping;
}

static size_t mappings_up_to(const struct live *live, uint64_t address)
{
	return count_at_most(live->mappings.items, live->mappings.count, sizeof(struct live_item), address);
}

static void remove_range(struct live *live, uint64_t start, uint64_t end)
{
	for (size_t at = end > start ? mappings_up_to(live, end - 1) : 0;
	     at-- && live->mappings.items[at].end > start;) {
		struct live_item *mapping = &live->mappings.items[at], tail = *mapping;
		tail.start = end;
		if (mapping->start < start)
			mapping->end = start;
		else
			memmove(mapping, mapping + 1, (--live->mappings.count - at) * sizeof *mapping);
		if (tail.end > tail.start)
			insert_mapping(live, mappings_up_to(live, tail.start), tail);
	}
}

/* shmdt fails for any other mapping. */
static void remove_segment(struct live *live, uint64_t start)
{
	const struct live_item *mapping = vec_find_range(&live->mappings, start);
	if (mapping && mapping->is_segment && mapping->start == start)
		remove_range(live, start, mapping->end);
}

void live_add_mapping(struct live *live, struct live_item mapping)
{
	remove_range(live, mapping.start, mapping.end);
	if (live->mappings.count < MAPPING_LIMIT)
		insert_mapping(live, mappings_up_to(live, mapping.start), mapping);
}

void live_follow_unmappings(struct live *live)
{
	uint64_t noted = live->shared->unmappings;
	if (noted - live->unmappings_seen > UNMAP_RING)
		live->unmappings_seen = noted - UNMAP_RING;
	for (int64_t deadline_ns = clock_now() + WRITER_WAIT_NS; live->unmappings_seen != noted;
	     live->unmappings_seen++) {
		const struct unmapping *entry = &live->shared->unmap_ring[live->unmappings_seen % UNMAP_RING];
		while (entry->serial <= live->unmappings_seen && clock_now() < deadline_ns)
			usleep(20);
		uint64_t start = entry->address, size = entry->size;
		if (entry->serial != live->unmappings_seen + 1)
			continue;
		if (size == WHOLE_SEGMENT)
			remove_segment(live, start);
		else
			remove_range(live, start, round_up(start + size, live->page_bytes));
	}
}

double live_item_count(struct live_item item, double count, const struct space *space, double *values)
{
	double size = (double)(item.end - item.start);
	values[HEAP_COUNT] += count;
	values[HEAP_BYTES] += item.weight * size;
	scoped_vec span_vec committed = { 0 };
	if (space && space_list_committed(space, (struct span){ item.start, item.end }, &committed))
		values[HEAP_COMMITTED] += item.weight * (double)spans_size(&committed);
	return size * size * item.weight * (item.weight - 1);
}

/* Only what is still mapped counts: a program may unmap by a system call of its own. */
static double count_mapping(struct live_item item, const struct maps *maps, const struct space *space,
			    const struct allocation_table *from, struct allocation_table *to)
{
	double variance = 0, count = item.weight;
	size_t at = count_at_most(maps->mappings.items, maps->mappings.count, sizeof(struct mapping),
				  item.end - 1);
	for (; at-- && maps->mappings.items[at].end > item.start; count = 0) {
		const struct mapping *mapping = &maps->mappings.items[at];
		struct live_item part = { .start = MAX(item.start, mapping->start),
					  .end = MIN(item.end, mapping->end),
					  .weight = item.weight };
		scoped_free char *text = text_format("%s %s", mapping->permissions, mapping->path);
		variance += live_item_count(
			part, count, space,
			allocation_table_values(to, allocation_table_copy_site(to, from, item.site, text)));
	}
	return variance;
}

double live_count_mappings(struct live *live, const struct space *space, const struct allocation_table *from,
			   struct allocation_table *to)
{
	scoped_maps maps = { 0 };
	bool has_maps = space && space_read_maps(space, &maps);
	double variance = 0;
	vec_each (mapping, &live->mappings)
		variance += has_maps ? count_mapping(*mapping, &maps, space, from, to)
				     : live_item_count(*mapping, mapping->weight, NULL,
						       allocation_table_values(
							       to, allocation_table_copy_site(
									   to, from, mapping->site, NULL)));
	return variance;
}
