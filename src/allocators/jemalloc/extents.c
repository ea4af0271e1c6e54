#include "allocators/jemalloc/extents.h"

enum { WORD = sizeof(uint64_t), RECORD_ALIGNMENT = 64, METADATA_ALIGNMENT = 2 << 20 };

struct record {
	uint64_t bits, address, size_and_serial;
};

/* In a record's bits. */
enum { ARENA_BITS = 12, SLAB_BIT = 12 };
static const struct {
	unsigned state_at, size_class_at;
} fields[] = { { 17, 20 }, /* before 5.3: */ { 16, 18 } };

struct search {
	struct jemalloc_extents *extents;
	struct heap_walk *walk;
	int64_t slabs_that_fit[COUNT_OF(fields)];
	uint64_t reads_left, entries_left;
	span_vec blocks; /* all that looks like metadata */
};

/* The table of size classes begins with 8 and 16, and none is over twice the one before. */
static bool read_sizes(struct jemalloc_extents *extents, struct bulk *bulk, uint64_t address)
{
	enum { LEAST_COUNT = 200 };
	size_t count = 0;
	for (uint64_t last = WORD / 2, size; count < SIZE_CLASS_LIMIT;
	     last = extents->sizes[count++] = size) {
		size = bulk_word(bulk, address + count * WORD);
		if (size <= last || size - last > last || size % WORD)
			break;
	}
	extents->size_count = count;
	return count >= LEAST_COUNT;
}

static bool find_sizes(struct jemalloc_extents *extents, struct bulk *bulk, const span_vec *variables)
{
	vec_each (span, variables)
		for (uint64_t at = span->start; at < span->end; at += WORD) {
			struct bytes bytes = bulk_view(bulk, at, 2 * WORD);
			if (bytes.size >= 2 * WORD && word_at(bytes.at) == WORD &&
			    word_at(bytes.at + WORD) == 2 * WORD && read_sizes(extents, bulk, at))
				return true;
		}
	return false;
}

static struct span span_of(struct record record, unsigned page_bits)
{
	uint64_t start = record.address >> page_bits << page_bits;
	return (struct span){ start, start + (record.size_and_serial >> page_bits << page_bits) };
}

/* The tree has two levels, which share the bits of a page's number. */
static uint64_t leaf_length(unsigned page_bits)
{
	return UINT64_C(1) << (ADDRESS_BITS - page_bits + 1) / 2;
}

/* An entry has the size class in its top bits, and flags in its lowest. */
static uint64_t record_of(uint64_t entry)
{
	return entry % (UINT64_C(1) << ADDRESS_BITS) & ~(uint64_t)(RECORD_ALIGNMENT - 1);
}

/* Does the entry with this index in its leaf stand for the first page of its extent? */
static bool begins_extent(struct search *search, uint64_t entry, uint64_t index, unsigned page_bits,
			  struct record *record)
{
	struct bulk *bulk = search->walk->bulk;
	if (!search->reads_left || !vec_find_range(&bulk->committed, record_of(entry)))
		return false;
	search->reads_left--;
	if (!bulk_read(bulk, record_of(entry), record, sizeof *record))
		return false;
	struct span span = span_of(*record, page_bits);
	return (span.start >> page_bits) % leaf_length(page_bits) == index && span.start < span.end &&
	       !(span.end >> ADDRESS_BITS) && span.start;
}

static void add_extent(struct search *search, uint64_t entry, struct record record)
{
	struct jemalloc_extents *extents = search->extents;
	vec_push(&extents->places,
		 (struct extent_place){ span_of(record, extents->page_bits), record_of(entry) });
	uint64_t size_class = entry >> ADDRESS_BITS;
	for (size_t i = 0; i < COUNT_OF(fields) && size_class && record.bits >> SLAB_BIT & 1; i++)
		search->slabs_that_fit[i] += (uint8_t)(record.bits >> fields[i].size_class_at) == size_class;
}

/* Gives up early on memory that is no leaf. Returns whether it was one. */
static bool read_leaf(struct search *search, uint64_t leaf, unsigned page_bits)
{
	enum { MISSES_BEFORE_FIRST = 4 };
	struct bulk *bulk = search->walk->bulk;
	scoped_vec span_vec parts = { 0 };
	spans_intersect(&bulk->committed, (struct span){ leaf, leaf + leaf_length(page_bits) * WORD },
			&parts);
	size_t found = 0, misses = 0;
	uint64_t last = 0;
	vec_each (part, &parts)
		for (uint64_t at = part->start;
		     at < part->end && search->entries_left && heap_walk_step(search->walk); at += WORD) {
			search->entries_left--;
			struct bytes bytes = bulk_view(bulk, at, WORD);
			uint64_t entry = bytes.size < WORD ? 0 : word_at(bytes.at);
			struct record record;
			if (!record_of(entry) || record_of(entry) == last)
				continue;
			if (begins_extent(search, entry, (at - leaf) / WORD, page_bits, &record)) {
				search->extents->page_bits = page_bits;
				add_extent(search, entry, record);
				found++;
			} else if (!found && ++misses > MISSES_BEFORE_FIRST) {
				return false;
			}
			last = record_of(entry);
		}
	return found;
}

/* A block of metadata begins with its size, a link, and a record of what it has left. */
static void list_blocks(struct search *search)
{
	enum { BLOCK_LIMIT_BYTES = 1 << 30 };
	struct bulk *bulk = search->walk->bulk;
	vec_each (span, &bulk->committed) {
		if (!mapping_can_be_heap(vec_find_range(&bulk->maps.mappings, span->start)))
			continue;
		for (uint64_t start = round_up(span->start, METADATA_ALIGNMENT); start < span->end;
		     start += METADATA_ALIGNMENT) {
			struct {
				uint64_t size, next;
				struct record left;
			} header;
			if (bulk_read_uncached(bulk, start, &header, sizeof header) && header.size &&
			    header.size % METADATA_ALIGNMENT == 0 && header.size <= BLOCK_LIMIT_BYTES &&
			    header.left.address - start <= header.size)
				vec_push(&search->blocks, (struct span){ start, start + header.size });
		}
	}
}

static void add_metadata(struct search *search, uint64_t address)
{
	span_vec *metadata = &search->extents->metadata;
	const struct span *block = vec_find_range(&search->blocks, address);
	if (!block || vec_find_range(metadata, address))
		return;
	vec_push(metadata, *block);
	spans_normalize(metadata);
}

static void try_leaf(struct search *search, uint64_t leaf)
{
	static const unsigned page_bits[] = { 12, 16, 14 };
	struct jemalloc_extents *extents = search->extents;
	/* A program's variables may point at megabytes of zeros, each of which would pass for an empty leaf.
	 */
	if (leaf % RECORD_ALIGNMENT || !vec_find_range(&search->blocks, leaf))
		return;
	for (size_t i = 0; i < COUNT_OF(page_bits); i++)
		if ((!extents->page_bits || extents->page_bits == page_bits[i]) &&
		    read_leaf(search, leaf, page_bits[i])) {
			add_metadata(search, leaf);
			return;
		}
}

static void order_places(struct search *search)
{
	struct jemalloc_extents *extents = search->extents;
	vec_sort(&extents->places, compare_leading_words);
	vec_each (place, &extents->places)
		add_metadata(search, place->record);
	size_t kept = 0;
	vec_each (place, &extents->places)
		if ((!kept || extents->places.items[kept - 1].span.end <= place->span.start) &&
		    !spans_overlap(&extents->metadata, place->span))
			extents->places.items[kept++] = *place;
	extents->places.count = kept;
}

bool jemalloc_extents_find(struct jemalloc_extents *extents, struct heap_walk *walk)
{
	*extents = (struct jemalloc_extents){ 0 };
	struct bulk *bulk = walk->bulk;
	struct search search = { extents, walk, .reads_left = walk->bytes_in_all / WORD,
				 .entries_left = walk->bytes_in_all };
	vec_each (region, &bulk->space->regions) {
		scoped_vec span_vec variables = { 0 };
		bulk_list_variables(bulk, region, &variables);
		if (!find_sizes(extents, bulk, &variables))
			continue;
		if (!search.blocks.items)
			list_blocks(&search);
		if (!search.blocks.items)
			break;
		vec_each (span, &variables)
			for (uint64_t at = span->start; at < span->end && heap_walk_step(walk); at += WORD)
				try_leaf(&search, bulk_word(bulk, at));
		order_places(&search);
		if (extents->places.count)
			break;
	}
	vec_deinit(&search.blocks);
	extents->is_before_5_3 = search.slabs_that_fit[1] > search.slabs_that_fit[0];
	return search.slabs_that_fit[extents->is_before_5_3];
}

void jemalloc_extents_deinit(struct jemalloc_extents *extents)
{
	vec_deinit(&extents->places);
	vec_deinit(&extents->metadata);
}

bool jemalloc_extent_read(const struct jemalloc_extents *extents, struct bulk *bulk,
			  const struct extent_place *place, struct jemalloc_extent *extent)
{
	struct record record;
	if (!bulk_read(bulk, place->record, &record, sizeof record))
		return false;
	unsigned state_at = fields[extents->is_before_5_3].state_at,
		 size_class_at = fields[extents->is_before_5_3].size_class_at;
	uint8_t size_class = (uint8_t)(record.bits >> size_class_at);
	bool is_active =
		record.bits % (1U << size_class_at) >> state_at == 0 && size_class < extents->size_count;
	*extent = (struct jemalloc_extent){ span_of(record, extents->page_bits), record.address,
					    is_active ? extents->sizes[size_class] : 0,
					    (uint32_t)(record.bits % (1U << ARENA_BITS)),
					    record.bits >> SLAB_BIT & 1 };
	/* From 5.3.1 a large block has only the pages that it needs, and the one to spare. */
	if (!extent->is_slab && extent->block_bytes > extent->span.end - extent->first_block)
		extent->block_bytes = span_size(extent->span) - (UINT64_C(1) << extents->page_bits);
	return extent->span.start == place->span.start && extent->span.end == place->span.end &&
	       extent->block_bytes <= extent->span.end - extent->first_block;
}
