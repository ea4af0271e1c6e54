#include "allocators/jemalloc/jemalloc.h"

#include "allocators/jemalloc/caches.h"
#include "allocators/jemalloc/extents.h"

struct jemalloc {
	struct heap_walk *walk;
	struct jemalloc_extents extents;
	struct jemalloc_caches caches;
};

static bool any_within(const word_vec *sorted, struct span span)
{
	size_t before = count_at_most(sorted->items, sorted->count, sizeof *sorted->items, span.end - 1);
	return before && sorted->items[before - 1] >= span.start;
}

static void add_block(struct jemalloc *jemalloc, const struct jemalloc_extent *extent, uint64_t start,
		      bool is_free)
{
	struct span block = { start, start + extent->block_bytes };
	enum part_use use = is_free || any_within(&jemalloc->caches.blocks, block) ? PART_FREE
			    : any_within(&jemalloc->caches.stacks, block)          ? PART_OVERHEAD
										   : PART_IN_USE;
	heap_walk_add(jemalloc->walk,
		      &(struct heap_part){ block, use, ALLOCATOR_JEMALLOC, extent->arena,
					   .block = use == PART_IN_USE ? block : (struct span){ 0 } });
}

static void add_pages(struct jemalloc *jemalloc, struct span span, enum part_use use, uint32_t arena)
{
	heap_walk_add(jemalloc->walk, &(struct heap_part){ span, use, ALLOCATOR_JEMALLOC, arena,
							   .is_spare = use == PART_FREE });
}

static bool add_extent(struct jemalloc *jemalloc, const struct extent_place *place)
{
	enum { SLAB_BLOCK_LIMIT = 8192 };
	struct bulk *bulk = jemalloc->walk->bulk;
	struct jemalloc_extent extent;
	if (!jemalloc_extent_read(&jemalloc->extents, bulk, place, &extent))
		return false;
	if (!extent.block_bytes) {
		add_pages(jemalloc, extent.span, PART_FREE, extent.arena);
		return true;
	}
	uint8_t is_free[SLAB_BLOCK_LIMIT / 8] = { 0 };
	uint64_t count = extent.is_slab ? (extent.span.end - extent.first_block) / extent.block_bytes : 1;
	if (count > SLAB_BLOCK_LIMIT ||
	    (extent.is_slab && !bulk_read(bulk, place->record + SLAB_BITMAP_AT, is_free, (count + 7) / 8)))
		return false;
	/* An extent is active before its bitmap is set, or its one block is returned. */
	struct span blocks = { extent.first_block, extent.first_block + count * extent.block_bytes };
	heap_walk_add_record(jemalloc->walk,
			     (struct allocator_record){ place->record, blocks, extent.block_bytes });
	/* A large block has a page to spare, so that it can begin at a random cache line. */
	add_pages(jemalloc, (struct span){ extent.span.start, extent.first_block }, PART_OVERHEAD,
		  extent.arena);
	for (uint64_t i = 0; i < count; i++)
		add_block(jemalloc, &extent, extent.first_block + i * extent.block_bytes,
			  is_free[i / 8] >> i % 8 & 1);
	add_pages(jemalloc, (struct span){ blocks.end, extent.span.end }, PART_OVERHEAD, extent.arena);
	return true;
}

void jemalloc_walk(struct heap_walk *walk)
{
	struct jemalloc jemalloc = { .walk = walk };
	if (jemalloc_extents_find(&jemalloc.extents, walk)) {
		vec_each (span, &jemalloc.extents.metadata)
			add_pages(&jemalloc, *span, PART_OVERHEAD, ARENA_NONE);
		vec_each (place, &jemalloc.extents.places)
			spans_append(&walk->claimed, place->span);
		jemalloc_caches_find(&jemalloc.caches, walk, &jemalloc.extents);
		vec_each (place, &jemalloc.extents.places)
			if (!add_extent(&jemalloc, place))
				add_pages(&jemalloc, place->span, PART_UNREAD, ARENA_NONE);
	}
	jemalloc_caches_deinit(&jemalloc.caches);
	jemalloc_extents_deinit(&jemalloc.extents);
}
