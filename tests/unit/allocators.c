#include "allocators/heaps.h"
#include "symbols/classes.h"
#include "tiny_heap.h"
#include "unit.h"

enum { WORD = sizeof(uint64_t), PAGE = MIN_PAGE_BYTES, SMALL = 128 << 10, LARGE = 16 << 20 };
enum { CACHE_BYTES = 0x290, FIRST_LIST_AT = 128, NODE_BYTES = 32, MAPPED_FLAG = 2 };

#define scoped_heap scoped(tiny_heap_deinit) struct tiny_heap

static size_t blocks_in_use(struct tiny_heap *heap)
{
	assert_true(tiny_walk(heap));
	size_t count = 0;
	vec_each (part, &heap->parts)
		count += part->use == PART_IN_USE;
	return count;
}

static uint64_t protected_link(uint64_t from, uint64_t to)
{
	return to ^ from / PAGE;
}

/* A block of a cache's size whose first list begins at the next block; and then a page of such. */
static uint64_t add_cache_and_nodes(struct tiny_heap *heap, uint64_t *node)
{
	tiny_heap_init(heap, SMALL);
	tiny_add_glibc(heap);
	uint64_t cache = tiny_malloc(heap, CACHE_BYTES);
	*node = *tiny_word(heap, cache + FIRST_LIST_AT) = tiny_malloc(heap, NODE_BYTES);
	*tiny_word(heap, cache) = 1;
	for (size_t i = 1; i < PAGE / NODE_BYTES; i++)
		tiny_malloc(heap, NODE_BYTES);
	return cache;
}

TEST(only_a_block_with_a_key_is_in_a_threads_cache)
{
	enum { ALL = 1 + PAGE / NODE_BYTES };
	scoped_heap heap;
	uint64_t node, cache = add_cache_and_nodes(&heap, &node), next = node + NODE_BYTES;
	const uint64_t random = 0x9e3779b97f4a7c15;
	const struct {
		uint64_t link, key, next_link, next_key, cached;
	} cases[] = {
		/* The program's own list; a link left from the block's time in a cache; a pointer that mimics
		   one. */
		{ 0, 0, .cached = 0 },
		{ protected_link(node, 0), 0, .cached = 0 },
		{ protected_link(node, next), 7, 0, 7, 0 },
		/* From glibc 2.28, 2.32 and 2.34. */
		{ next, cache, 0, cache, 2 },
		{ protected_link(node, 0), cache, .cached = 1 },
		{ protected_link(node, next), random, protected_link(next, 0), random, 2 },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		memcpy(tiny_word(&heap, node), &cases[i].link, 2 * WORD);
		memcpy(tiny_word(&heap, next), &cases[i].next_link, 2 * WORD);
		assert_int_equal(blocks_in_use(&heap), ALL - cases[i].cached);
	}
}

TEST(a_mapped_chunk_is_in_no_variable_and_covers_no_other_memory)
{
	scoped_heap heap;
	tiny_heap_init(&heap, SMALL);
	tiny_add_glibc(&heap);
	*tiny_word(&heap, TINY_MAPPED + WORD) = 2 * PAGE | MAPPED_FLAG;
	assert_int_equal(blocks_in_use(&heap), 1);
	*tiny_word(&heap, TINY_VARIABLES + PAGE + WORD) = 2 * PAGE | MAPPED_FLAG;
	assert_int_equal(blocks_in_use(&heap), 1);

	/* From a page before the main heap, over that and a gap. */
	*tiny_word(&heap, TINY_VARIABLES + PAGE + WORD) = 0;
	*tiny_word(&heap, TINY_SYSTEM_BYTES) -= PAGE;
	tiny_malloc(&heap, PAGE);
	*tiny_word(&heap, TINY_MAIN_HEAP + WORD) = (TINY_MAPPED + PAGE - TINY_MAIN_HEAP) | MAPPED_FLAG;
	assert_int_equal(blocks_in_use(&heap), 1);
	vec_each (part, &heap.parts)
		assert_in_range(span_size(part->span), 1, SMALL);
}

TEST(a_wrong_size_of_the_top_chunk_loses_no_block)
{
	scoped_heap heap;
	tiny_heap_init(&heap, SMALL);
	tiny_add_glibc(&heap);
	for (int i = 0; i < 100; i++)
		tiny_malloc(&heap, 256);
	*tiny_word(&heap, *tiny_word(&heap, TINY_TOP) + WORD) += PAGE;
	assert_int_equal(blocks_in_use(&heap), 100);
}

TEST(pages_that_only_look_like_a_segment_are_not_walked_again_and_again)
{
	enum { SCATTERED_FLAG = 2 };
	scoped_heap heap;
	tiny_heap_init(&heap, LARGE);
	tiny_add_glibc(&heap);
	tiny_malloc(&heap, NODE_BYTES);
	*tiny_word(&heap, TINY_VARIABLES) = (uint64_t)SCATTERED_FLAG << 32;
	for (uint64_t at = 0; at < LARGE; at += 256)
		*tiny_word(&heap, TINY_MAPPED + at + WORD) = 256 | 1;
	assert_int_equal(blocks_in_use(&heap), 1);
}

TEST(arenas_that_lead_into_a_loop_are_not_followed_again_and_again)
{
	enum { ARENA_BYTES = 0x900, LOOP = TINY_MAPPED };
	scoped_heap heap;
	tiny_heap_init(&heap, LARGE);
	tiny_add_glibc(&heap);
	tiny_malloc(&heap, NODE_BYTES);
	uint64_t next_at = TINY_NEXT_ARENA - TINY_VARIABLES;
	memcpy(tiny_word(&heap, LOOP), tiny_word(&heap, TINY_VARIABLES), ARENA_BYTES);
	*tiny_word(&heap, LOOP + next_at) = LOOP;
	for (uint64_t shift = ARENA_BYTES; shift + ARENA_BYTES < LARGE; shift += ARENA_BYTES) {
		for (uint64_t at = TINY_TOP; at < TINY_NEXT_ARENA - 2 * WORD; at += WORD)
			*tiny_word(&heap, at + shift) = *tiny_word(&heap, at) + shift;
		*tiny_word(&heap, TINY_NEXT_ARENA + shift) = LOOP;
	}
	assert_int_equal(blocks_in_use(&heap), 1);
}

TEST(variables_that_point_at_zeros_are_not_searched_for_jemallocs_tree)
{
	scoped_heap heap;
	tiny_heap_init(&heap, SMALL);
	tiny_add_jemalloc(&heap);
	for (uint64_t at = TINY_TREE + WORD; at < TINY_VARIABLES + SMALL; at += WORD)
		*tiny_word(&heap, at) = TINY_MAIN_HEAP;
	assert_int_equal(blocks_in_use(&heap), PAGE / TINY_SLAB_BLOCK_BYTES);
	for (uint64_t at = TINY_TREE + WORD; at < TINY_VARIABLES + SMALL; at += WORD)
		*tiny_word(&heap, at) = TINY_MAPPED + PAGE;
	assert_int_equal(blocks_in_use(&heap), PAGE / TINY_SLAB_BLOCK_BYTES);
}

/* Four records of two counts, a word and a pointer: to places that are `step` apart. */
static void add_bins(struct tiny_heap *heap, uint64_t step)
{
	enum { BINS = TINY_TREE + PAGE };
	for (uint64_t i = 0; i < 4; i++) {
		const uint64_t bin[] = { UINT64_C(1) << 32, 0, TINY_SLAB + (i + 1) * step };
		memcpy(tiny_word(heap, BINS + i * sizeof bin), bin, sizeof bin);
		*tiny_word(heap, bin[2] - WORD) = TINY_SLAB + (10 + i) * TINY_SLAB_BLOCK_BYTES;
	}
}

TEST(the_stacks_of_a_cache_of_jemallocs_are_in_one_block)
{
	scoped_heap heap;
	tiny_heap_init(&heap, SMALL);
	tiny_add_jemalloc(&heap);
	add_bins(&heap, TINY_SLAB_BLOCK_BYTES);
	assert_int_equal(blocks_in_use(&heap), PAGE / TINY_SLAB_BLOCK_BYTES);
	add_bins(&heap, 2 * WORD);
	assert_int_equal(blocks_in_use(&heap), PAGE / TINY_SLAB_BLOCK_BYTES - 4 - 1);
}

TEST(a_class_is_named_after_any_number_of_other_addresses)
{
	enum { VTABLE = TINY_VARIABLES + 0x10, INFO = VTABLE + 0x10, KIND_VTABLE = INFO + 0x20 };
	enum { KIND_INFO = KIND_VTABLE + 0x10, NAME = KIND_INFO + 0x10, KIND_NAME = NAME + 0x10 };
	scoped_heap heap;
	tiny_heap_init(&heap, LARGE);
	const uint64_t links[][2] = { { VTABLE - WORD, INFO },
				      { INFO, KIND_VTABLE },
				      { INFO + WORD, NAME },
				      { KIND_VTABLE - WORD, KIND_INFO },
				      { KIND_INFO + WORD, KIND_NAME } };
	for (size_t i = 0; i < COUNT_OF(links); i++)
		*tiny_word(&heap, links[i][0]) = links[i][1];
	static const char name[] = "5Order", kind[] = "N10__cxxabiv117__class_type_infoE";
	memcpy(tiny_word(&heap, NAME), name, sizeof name);
	memcpy(tiny_word(&heap, KIND_NAME), kind, sizeof kind);
	scoped(classes_deinit) struct classes classes;
	classes_init(&classes, &heap.space, NULL);
	for (uint64_t at = PAGE; at < LARGE; at += WORD)
		assert_null(classes_of_word(&classes, TINY_VARIABLES + at));
	const char *found = classes_of_word(&classes, VTABLE);
	assert_string_equal(found ? found : "", "Order");
}
