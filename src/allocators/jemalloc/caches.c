#include "allocators/jemalloc/caches.h"

enum { WORD = sizeof(uint64_t), BIN_BYTES = 3 * WORD, STACK_LIMIT_BYTES = 1 << 15, BIN_LIMIT = 128 };

/* A cache has a bin for each size, whose stacks lie end to end in one array and fill downwards. */
struct bin {
	uint64_t bottom;   /* the end of its stack; 0 if this is no bin */
	uint64_t room;     /* of its stack, or 0 if it does not say */
	uint64_t in_bytes; /* of the stack, that are in use */
};

static struct bin parse_bin(const uint8_t bytes[BIN_BYTES], bool is_before_5_3)
{
	struct {
		int32_t low_water, count;
		uint64_t requests, bottom;
	} old;
	/* It has only the low bits of all addresses but the first. */
	struct {
		uint64_t head, requests;
		uint16_t low_water, full, empty, padding;
	} new;
	memcpy(&old, bytes, sizeof old);
	memcpy(&new, bytes, sizeof new);
	uint16_t used = (uint16_t)(new.empty - new.head), room = (uint16_t)(new.empty - new.full);
	struct bin bin = is_before_5_3 ? (struct bin){ old.bottom, 0, (uint64_t)old.count * WORD }
				       : (struct bin){ new.head + used, room, used };
	bool fits = is_before_5_3 ? old.low_water >= -1 && old.low_water <= old.count : room && used <= room;
	return fits && bin.in_bytes < STACK_LIMIT_BYTES && (bin.bottom | bin.room | bin.in_bytes) % WORD == 0
		       ? bin
		       : (struct bin){ 0 };
}

static bool follows(struct bin bin, struct bin before)
{
	uint64_t room = bin.bottom - before.bottom;
	return bin.bottom && room && room < STACK_LIMIT_BYTES && bin.in_bytes <= room &&
	       (!bin.room || bin.room == room);
}

/* An array of the program's own may look like bins, but then it points into several blocks. */
static bool is_one_array(const struct jemalloc_extents *extents, struct bulk *bulk, struct span stacks)
{
	const struct extent_place *place = vec_find_range(&extents->places, stacks.start);
	/* From 5.3.1 it may be there. */
	if (!place)
		return vec_find_range(&extents->metadata, stacks.start);
	struct jemalloc_extent extent;
	return jemalloc_extent_read(extents, bulk, place, &extent) && extent.block_bytes &&
	       (stacks.start - extent.first_block) / extent.block_bytes ==
		       (stacks.end - 1 - extent.first_block) / extent.block_bytes;
}

/* A refill takes blocks and lists them before the bin counts them. */
static void note_empty_bins(struct heap_walk *walk, uint64_t address, const struct bin *bins, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		/* Before 5.3 the first does not say, and has as much as the second. */
		size_t like = MAX(i, 1);
		uint64_t room = bins[i].room ? bins[i].room : bins[like].bottom - bins[like - 1].bottom;
		struct span list = { bins[i].bottom - room, bins[i].bottom };
		if (!bins[i].in_bytes)
			heap_walk_add_record(walk,
					     (struct allocator_record){ address + i * BIN_BYTES, list, 0 });
	}
}

/* Returns how many bins there are from `address` on. */
static size_t take_bins(struct jemalloc_caches *caches, struct heap_walk *walk, uint64_t address,
			const struct jemalloc_extents *extents)
{
	enum { LEAST_BINS = 4 };
	struct bin bins[BIN_LIMIT];
	size_t count = 0;
	for (uint8_t bytes[BIN_BYTES]; count < BIN_LIMIT; count++) {
		if (!bulk_read_uncached(walk->bulk, address + count * BIN_BYTES, bytes, sizeof bytes))
			break;
		bins[count] = parse_bin(bytes, extents->is_before_5_3);
		if (count && !follows(bins[count], bins[count - 1]))
			break;
	}
	if (count < LEAST_BINS ||
	    !is_one_array(extents, walk->bulk, (struct span){ bins[0].bottom - 1, bins[count - 1].bottom }))
		return 0;
	size_t before = caches->blocks.count;
	for (size_t i = 0; i < count && caches->blocks.count < walk->bytes_in_all / (8 * WORD); i++) {
		size_t blocks = bins[i].in_bytes / WORD;
		vec_reserve(&caches->blocks, caches->blocks.count + blocks);
		if (bulk_read_uncached(walk->bulk, bins[i].bottom - bins[i].in_bytes,
				       caches->blocks.items + caches->blocks.count, bins[i].in_bytes))
			caches->blocks.count += blocks;
	}
	/* A thread that has ended leaves its bins behind, empty, and their array has been given to others. */
	if (caches->blocks.count > before) {
		vec_push(&caches->stacks, bins[0].bottom - 1);
		note_empty_bins(walk, address, bins, count);
	}
	return count;
}

void jemalloc_caches_find(struct jemalloc_caches *caches, struct heap_walk *walk,
			  const struct jemalloc_extents *extents)
{
	bool is_before_5_3 = extents->is_before_5_3;
	*caches = (struct jemalloc_caches){ 0 };
	scoped_vec span_vec unclaimed = { 0 };
	heap_walk_list_unclaimed(walk, &unclaimed);
	vec_each (span, &unclaimed)
		for (uint64_t at = span->start; at < span->end && heap_walk_step(walk); at += WORD) {
			struct bytes bytes = bulk_view(walk->bulk, at, 2 * BIN_BYTES);
			struct bin first = bytes.size < 2 * BIN_BYTES ? (struct bin){ 0 }
								      : parse_bin(bytes.at, is_before_5_3);
			if (!first.bottom || !follows(parse_bin(bytes.at + BIN_BYTES, is_before_5_3), first))
				continue;
			size_t count = take_bins(caches, walk, at, extents);
			at += count ? count * BIN_BYTES - WORD : 0;
		}
	vec_sort(&caches->blocks, compare_leading_words);
	vec_sort(&caches->stacks, compare_leading_words);
}

void jemalloc_caches_deinit(struct jemalloc_caches *caches)
{
	vec_deinit(&caches->blocks);
	vec_deinit(&caches->stacks);
}
