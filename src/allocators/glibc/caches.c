#include "allocators/glibc/caches.h"

enum { WORD = sizeof(uint64_t), FAST_BIN_COUNT = 10, CACHE_BIN_COUNT = 64, CACHE_BIN_LIMIT = 76 };

/* A thread's cache is a block like any other, with a count and a list for each size. */
static const struct cache_layout {
	uint32_t chunk_bytes, count_bytes, bins;
} layouts[] = {
	{ 0x250, 1, CACHE_BIN_COUNT }, /* glibc 2.26 to 2.29 */
	{ 0x290, 2, CACHE_BIN_COUNT }, /* to 2.41 */
	{ 0x300, 2, CACHE_BIN_LIMIT }, /* the bins beyond the first 64 have a range of sizes each */
};

struct finder {
	struct chunk_visitor visitor;
	struct heap_walk *walk;
	word_vec *cached;
	uint64_t reads_left;
};

struct free_list {
	uint64_t first;
	uint64_t chunk_bytes; /* 0 for any large size */
	uint32_t link_bias;   /* from what a link points at to the block */
	uint64_t key;         /* the second word of each block; 0 in a fast bin, which has none */
};

/* From glibc 2.32 a link is stored mixed with its own address. */
static uint64_t unprotected(uint64_t link, uint64_t address)
{
	enum { PAGE_BITS = 12 };
	return link ^ address >> PAGE_BITS;
}

/* Appends the blocks up to the first with a wrong size or key. True if it came to the list's end. */
static bool follow(struct finder *finder, struct free_list list, bool is_protected)
{
	enum { LARGE_LEAST_BYTES = CHUNK_LEAST_BYTES + CACHE_BIN_COUNT * CHUNK_ALIGNMENT };
	/* A cycle leads back to a mark, which is moved at each power of two. */
	uint64_t link = list.first, mark = 0;
	for (size_t length = 1; link && finder->reads_left && heap_walk_step(finder->walk); length++) {
		uint64_t block = link + list.link_bias, words[3];
		finder->reads_left--;
		if (block % CHUNK_ALIGNMENT || block == mark ||
		    !vec_find_range(&finder->walk->bulk->committed, block) ||
		    !bulk_read(finder->walk->bulk, block - WORD, words, sizeof words))
			return false;
		uint64_t size = words[0] & ~(uint64_t)CHUNK_FLAGS;
		if ((list.chunk_bytes ? size != list.chunk_bytes : size < LARGE_LEAST_BYTES) ||
		    (list.key && words[2] != list.key))
			return false;
		vec_push(finder->cached, block);
		mark = powerof2(length) ? block : mark;
		link = is_protected ? unprotected(words[1], block) : words[1];
	}
	return !link;
}

/* A list that is changing may break off, and what came before is still free. */
static void add_list(struct finder *finder, struct free_list list)
{
	size_t before = finder->cached->count;
	if (!follow(finder, list, true) && finder->cached->count - before <= 1)
		follow(finder, list, false);
}

/*
 * Any block may be as large as a cache, and have lists of the program's own. A cached block has a key against
 * double frees: its cache's address, or from glibc 2.34 a random number, which needs more evidence.
 */
static void add_cache_bin(struct finder *finder, struct free_list list, uint64_t cache)
{
	enum { CONVINCING_SIGNS = 2 };
	struct bulk *bulk = finder->walk->bulk;
	list.key = vec_find_range(&bulk->committed, list.first) ? bulk_word(bulk, list.first + WORD) : 0;
	if (list.key == cache) {
		add_list(finder, list);
	} else if (list.key) {
		size_t before = finder->cached->count;
		bool ends = follow(finder, list, true), is_repeated = finder->cached->count - before > 1,
		     looks_random = list.key >> ADDRESS_BITS;
		if (ends + is_repeated + looks_random < CONVINCING_SIGNS)
			finder->cached->count = before;
	}
}

static void add_cache(struct finder *finder, uint64_t block, const struct cache_layout *layout)
{
	uint8_t bytes[CACHE_BIN_LIMIT * (2 + WORD)];
	size_t lists_at = (size_t)layout->bins * layout->count_bytes;
	if (!bulk_read_uncached(finder->walk->bulk, block, bytes, lists_at + (size_t)layout->bins * WORD))
		return;
	for (size_t bin = 0; bin < layout->bins; bin++)
		if (word_at(bytes + lists_at + bin * WORD) % CHUNK_ALIGNMENT)
			return;
	for (size_t bin = 0; bin < layout->bins; bin++) {
		struct free_list list = { .first = word_at(bytes + lists_at + bin * WORD) };
		if (bin < CACHE_BIN_COUNT)
			list.chunk_bytes = CHUNK_LEAST_BYTES + bin * CHUNK_ALIGNMENT;
		if (list.first)
			add_cache_bin(finder, list, block);
	}
}

static void visit(struct chunk_visitor *visitor, struct heap_part *part)
{
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (part->use == PART_IN_USE && span_size(part->span) == layouts[i].chunk_bytes)
			add_cache((struct finder *)visitor, part->block.start, &layouts[i]);
}

void glibc_list_cached(struct heap_walk *walk, const struct glibc_arenas *arenas, word_vec *cached)
{
	struct finder finder = { { visit }, walk, cached, .reads_left = walk->bytes_in_all / WORD };
	vec_each (segment, &arenas->segments)
		chunks_walk(walk, segment, &finder.visitor);
	vec_each (arena, &arenas->all) {
		uint64_t heads[FAST_BIN_COUNT];
		bulk_forget_window(walk->bulk);
		bulk_forget_cache(walk->bulk);
		if (!arena->has_fast_bins ||
		    !bulk_read_uncached(walk->bulk, arena->top_field - sizeof heads, heads, sizeof heads))
			continue;
		for (size_t bin = 0; bin < FAST_BIN_COUNT; bin++)
			add_list(&finder,
				 (struct free_list){ heads[bin], CHUNK_LEAST_BYTES + bin * CHUNK_ALIGNMENT,
						     .link_bias = CHUNK_HEADER_BYTES });
	}
	vec_sort(cached, compare_leading_words);
}

static bool is_listed(const word_vec *cached, uint64_t block)
{
	size_t before = count_at_most(cached->items, cached->count, sizeof *cached->items, block);
	return before && cached->items[before - 1] == block;
}

static bool may_be_link(const struct bulk *bulk, uint64_t link)
{
	return !link || (link % CHUNK_ALIGNMENT == 0 &&
			 mapping_can_be_heap(vec_find_range(&bulk->maps.mappings, link)));
}

bool glibc_is_cached(struct bulk *bulk, const word_vec *cached, uint64_t block)
{
	if (!is_listed(cached, block))
		return false;
	struct bytes bytes = bulk_view(bulk, block, WORD);
	return bytes.size < WORD || may_be_link(bulk, word_at(bytes.at)) ||
	       may_be_link(bulk, unprotected(word_at(bytes.at), block));
}
