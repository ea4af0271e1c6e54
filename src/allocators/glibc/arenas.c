#include "allocators/glibc/arenas.h"

#include "base/table.h"

enum { WORD = sizeof(uint64_t), BIN_COUNT = 127, ARENA_LIMIT = 1 << 14, SEGMENT_LIMIT = 1 << 16 };

/* The part of a malloc_state that has been the same since glibc 2.23. */
struct state {
	uint64_t top, last_remainder;
	struct {
		uint64_t forward, back;
	} bins[BIN_COUNT];
	uint32_t bin_map[4];
	uint64_t next, next_free, attached_threads, system_bytes, most_system_bytes;
};

/* Before it come a lock and flags, and up to 2.42 a word and ten fast bins. */
static const uint32_t state_offsets[] = { 96, 8 };
enum { FLAGS_AT = 4, FLAG_SCATTERED = 2 };

/* What begins each heap of a thread's arena. */
struct heap_info {
	uint64_t arena, previous, size;
};

/* The links of an empty bin lead to where a chunk would be whose links they were. */
static bool is_empty_bin(uint64_t address, uint64_t forward, uint64_t back)
{
	return forward == address - CHUNK_HEADER_BYTES && back == forward;
}

static bool read_state(struct bulk *bulk, uint64_t address, struct state *state)
{
	if (!bulk_read_uncached(bulk, address, state, sizeof *state) || !state->top || state->top % WORD)
		return false;
	for (size_t bin = 0; bin < BIN_COUNT; bin++)
		if (!state->bins[bin].forward || !state->bins[bin].back ||
		    (state->bins[bin].forward | state->bins[bin].back) % WORD)
			return false;
	return true;
}

struct search {
	struct glibc_arenas *arenas;
	struct heap_walk *walk;
	uint64_t links_left; /* for all rings together, since a corrupt one may never close */
};

static bool list_ring(struct search *search, uint64_t first, uint32_t offset, word_vec *ring)
{
	ring->count = 0;
	struct state state;
	for (uint64_t arena = first; read_state(search->walk->bulk, arena + offset, &state);
	     arena = state.next) {
		vec_push(ring, arena);
		if (state.next == first)
			return true;
		if (ring->count == ARENA_LIMIT || !search->links_left)
			break;
		search->links_left--;
	}
	return false;
}

static uint64_t word_now(struct bulk *bulk, uint64_t address)
{
	uint64_t word;
	return bulk_read_uncached(bulk, address, &word, sizeof word) ? word : 0;
}

/* Where the first chunk at or after `address` can begin. */
static uint64_t first_chunk(uint64_t address)
{
	return round_up(address, CHUNK_ALIGNMENT);
}

static bool is_mapped(const struct bulk *bulk, struct span span)
{
	return span.start < span.end && mapping_can_be_heap(vec_find_range(&bulk->maps.mappings, span.start));
}

/* It may have grown since the maps were read. */
static bool can_end_heap(struct bulk *bulk, uint64_t end)
{
	uint64_t word;
	return end % MIN_PAGE_BYTES == 0 && !(end >> ADDRESS_BITS) &&
	       (is_mapped(bulk, (struct span){ end - WORD, end }) ||
		bulk_read_uncached(bulk, end - WORD, &word, sizeof word));
}

/* It ends with its top chunk, and is as long as all that it has got from the kernel. */
static struct span main_span(struct bulk *bulk, uint64_t top_field)
{
	enum { ATTEMPTS = 100 };
	struct span last = { 0 };
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct state state;
		bulk_forget_window(bulk);
		if (!read_state(bulk, top_field, &state))
			break;
		uint64_t end = state.top + (word_now(bulk, state.top + WORD) & ~(uint64_t)CHUNK_FLAGS);
		struct span span = { first_chunk(end - state.system_bytes), end };
		if (!is_mapped(bulk, span) || !can_end_heap(bulk, end))
			continue;
		/* The start never moves, so two readings that agree on it were not torn. */
		if (span.start == last.start)
			return span;
		last = span;
	}
	return (struct span){ 0 };
}

static void add_main_segment(struct glibc_arenas *arenas, struct bulk *bulk, uint64_t arena,
			     struct segment segment)
{
	if (word_now(bulk, arena) >> 8 * FLAGS_AT & FLAG_SCATTERED) {
		arenas->scattered = segment;
		return;
	}
	segment.span = main_span(bulk, segment.top_field);
	/* The top chunk's size is what an overflow hits most often. */
	const struct mapping *mapping =
		vec_find_range(&bulk->maps.mappings, word_now(bulk, segment.top_field));
	if (!segment.span.end && mapping_can_be_heap(mapping)) {
		uint64_t size = word_now(bulk, segment.top_field + offsetof(struct state, system_bytes));
		segment.span =
			(struct span){ first_chunk(mapping->end - MIN(size, mapping->end - mapping->start)),
				       mapping->end };
	}
	segment.base = segment.span.start;
	if (segment.span.start < segment.span.end)
		vec_push(&arenas->segments, segment);
}

static bool read_heap(struct bulk *bulk, uint64_t heap, uint64_t arena, struct heap_info *info)
{
	return heap && heap % MIN_PAGE_BYTES == 0 && bulk_read_uncached(bulk, heap, info, sizeof *info) &&
	       info->arena == arena && info->size && info->size <= HEAP_LIMIT_BYTES &&
	       info->size % MIN_PAGE_BYTES == 0;
}

/* The arena follows the header of its first heap, and so tells how long such a header is. */
static void add_heaps(struct glibc_arenas *arenas, struct bulk *bulk, struct span arena,
		      struct segment segment)
{
	enum { HEAP_OF_HUGE_PAGES_BYTES = 8 << 20 };
	uint64_t top = word_now(bulk, segment.top_field), header_bytes = arena.start % MIN_PAGE_BYTES;
	uint64_t heap = top - top % HEAP_LIMIT_BYTES;
	struct heap_info info;
	if (!read_heap(bulk, heap, arena.start, &info) || top >= heap + info.size)
		heap = top - top % HEAP_OF_HUGE_PAGES_BYTES;
	scoped_table seen = { 0 };
	for (; arenas->segments.count < SEGMENT_LIMIT && read_heap(bulk, heap, arena.start, &info) &&
	       table_find(&seen, &heap, sizeof heap) == NO_ID;
	     heap = info.previous) {
		table_intern(&seen, &heap, sizeof heap);
		segment.base = heap;
		segment.span = (struct span){
			first_chunk(heap + header_bytes == arena.start ? arena.end : heap + header_bytes),
			heap + info.size
		};
		if (is_mapped(bulk, segment.span))
			vec_push(&arenas->segments, segment);
	}
}

/* The ring closes only with the right offset. If a thread's arena is corrupt, those before it will do. */
static bool find_ring(struct search *search, uint64_t top_field, uint32_t *offset, word_vec *ring)
{
	size_t longest = 0;
	for (size_t i = 0; i < COUNT_OF(state_offsets); i++) {
		bool closes = list_ring(search, top_field - state_offsets[i], state_offsets[i], ring);
		if (closes || ring->count > longest)
			*offset = state_offsets[i];
		if (closes)
			return true;
		longest = MAX(longest, ring->count);
	}
	struct state state;
	if (search->arenas->ring_is_broken || longest == ARENA_LIMIT ||
	    !read_state(search->walk->bulk, top_field, &state) || !state.system_bytes ||
	    state.system_bytes > state.most_system_bytes)
		return false;
	list_ring(search, top_field - *offset, *offset, ring);
	return search->arenas->ring_is_broken = ring->count;
}

static void try_main_arena(struct search *search, uint64_t top_field)
{
	struct glibc_arenas *arenas = search->arenas;
	struct bulk *bulk = search->walk->bulk;
	scoped_vec word_vec ring = { 0 };
	vec_each (known, &arenas->all)
		if (known->top_field == top_field)
			return;
	uint32_t offset = 0;
	if (!find_ring(search, top_field, &offset, &ring))
		return;
	vec_each (address, &ring) {
		struct glibc_arena arena = { { *address, *address + offset + sizeof(struct state) },
					     *address + offset,
					     offset > WORD };
		struct segment segment = { .top_field = arena.top_field,
					   .arena = (uint32_t)arenas->all.count,
					   .is_main = address == ring.items };
		vec_push(&arenas->all, arena);
		if (segment.is_main)
			add_main_segment(arenas, bulk, *address, segment);
		else
			add_heaps(arenas, bulk, arena.span, segment);
	}
}

/* No size belongs in the last bin, so it is always empty. The map of bins follows, and is no bin. */
static void search_span(struct search *search, struct span span)
{
	enum { PROBE_BYTES = 4 * WORD };
	for (uint64_t at = span.start; at < span.end && search->arenas->all.count < ARENA_LIMIT; at += WORD) {
		struct bytes bytes = bulk_view(search->walk->bulk, at, PROBE_BYTES);
		if (bytes.size < PROBE_BYTES)
			return;
		if (is_empty_bin(at, word_at(bytes.at), word_at(bytes.at + WORD)) &&
		    !is_empty_bin(at + 2 * WORD, word_at(bytes.at + 2 * WORD),
				  word_at(bytes.at + 3 * WORD)) &&
		    heap_walk_step(search->walk))
			try_main_arena(search, at - offsetof(struct state, bins[BIN_COUNT - 1]));
	}
}

void glibc_arenas_find(struct glibc_arenas *arenas, struct heap_walk *walk)
{
	*arenas = (struct glibc_arenas){ 0 };
	scoped_vec span_vec variables = { 0 };
	vec_each (region, &walk->bulk->space->regions)
		bulk_list_variables(walk->bulk, region, &variables);
	struct search search = { arenas, walk, .links_left = 4 * ARENA_LIMIT };
	vec_each (span, &variables)
		search_span(&search, *span);
	/* Only forged ones overlap, and they must not make the walk endless. */
	vec_sort(&arenas->segments, compare_leading_words);
	size_t kept = 0;
	vec_each (segment, &arenas->segments)
		if (!kept || arenas->segments.items[kept - 1].span.end <= segment->base)
			arenas->segments.items[kept++] = *segment;
	arenas->segments.count = kept;
}

void glibc_arenas_deinit(struct glibc_arenas *arenas)
{
	vec_deinit(&arenas->all);
	vec_deinit(&arenas->segments);
}
