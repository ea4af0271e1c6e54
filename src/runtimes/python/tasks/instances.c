#include "runtimes/python/tasks/instances.h"

#include "base/text.h"
#include "runtimes/python/dict.h"

enum {
	WORD = sizeof(uint64_t),
	TYPE_IS_TYPE_BIT = 31,
	TYPE_LIMIT = 4096,
	COUNT_LIMIT = 1 << 20,
	BLOCK_BYTES = 16 << 10,
	CHUNK_BYTES = 256 << 10
};

void heap_blocks_learn(struct heap_blocks *blocks)
{
	vec_each (block, &blocks->found)
		vec_push(&blocks->known, *block);
	if (blocks->found.count)
		vec_sort(&blocks->known, compare_leading_words);
	blocks->found.count = 0;
}

void heap_blocks_deinit(struct heap_blocks *blocks)
{
	vec_deinit(&blocks->known);
	vec_deinit(&blocks->found);
}

static void add_referent(struct reader *reader, uint64_t weak_reference, word_vec *types)
{
	uint64_t type = read_word(reader, weak_reference, reader->layout->weak_referent);
	/* That of a class which has been freed is None, whose address the heap is full of. */
	if (types->count < TYPE_LIMIT &&
	    read_word(reader, type_of(reader, type), reader->layout->type_flags) >> TYPE_IS_TYPE_BIT & 1)
		vec_push(types, type);
}

static void add_subclasses(struct reader *reader, uint64_t type, word_vec *types)
{
	const struct layout *layout = reader->layout;
	uint64_t subclasses = read_word(reader, type, layout->type_subclasses);
	if (layout->version == 207) {
		uint64_t count = read_word(reader, subclasses, layout->object_length),
			 items = read_word(reader, subclasses, layout->list_items);
		for (int i = 0; (uint64_t)i < MIN(count, TYPE_LIMIT); i++)
			add_referent(reader, read_word(reader, items, i * WORD), types);
		return;
	}
	struct dict_cursor cursor = dict_open(reader, subclasses);
	cursor.count = MIN(cursor.count, TYPE_LIMIT);
	for (struct dict_item item; dict_next(&cursor, &item);)
		add_referent(reader, item.value, types);
}

static size_t filter_index(uint64_t address)
{
	return address / WORD % sizeof((struct instance_search *)0)->filter;
}

static bool may_hold_objects(const struct mapping *mapping)
{
	return text_starts(mapping->permissions, "rw-") && mapping->permissions[3] != 's' &&
	       (!*mapping->path || text_equal(mapping->path, "[heap]") ||
		text_starts(mapping->path, "[anon:"));
}

static int compare_descending(const void *left, const void *right)
{
	return compare_leading_words(right, left);
}

static void add_resident(struct instance_search *search, struct span span, enum search_area part)
{
	if (part == search->part && span.start < span.end)
		search->swapped_bytes += space_list_resident(search->space, span, &search->spans);
}

static void add_mapping(struct instance_search *search, struct span rest)
{
	const word_vec *known = &search->blocks->known;
	add_resident(search, rest, HEAP_WHOLE);
	size_t i =
		count_at_most(known->items, known->count, WORD, MAX(rest.start, BLOCK_BYTES) - BLOCK_BYTES);
	while (i < known->count && known->items[i] < rest.end) {
		uint64_t start = MAX(known->items[i], rest.start), end = known->items[i] + BLOCK_BYTES;
		for (i++; i < known->count && known->items[i] <= end; i++)
			end = known->items[i] + BLOCK_BYTES;
		add_resident(search, (struct span){ rest.start, start }, HEAP_REST);
		add_resident(search, (struct span){ start, MIN(end, rest.end) }, HEAP_KNOWN_BLOCKS);
		rest.start = end;
	}
	add_resident(search, rest, HEAP_REST);
}

void instance_search_init(struct instance_search *search, struct reader *reader, const struct space *space,
			  const word_vec *types)
{
	search->space = space;
	search->type_offset = reader->layout->object_type;
	vec_each (type, types)
		vec_push(&search->types, *type);
	for (size_t i = 0; i < search->types.count; i++) {
		search->filter[filter_index(search->types.items[i])] = 1;
		add_subclasses(reader, search->types.items[i], &search->types);
	}
	vec_sort(&search->types, compare_leading_words);
	scoped_maps maps = { 0 };
	if (!types->count || !space_read_maps(space, &maps))
		return;
	vec_each (mapping, &maps.mappings)
		if (may_hold_objects(mapping))
			add_mapping(search, (struct span){ mapping->start, mapping->end });
	vec_sort(&search->spans, compare_descending);
}

void instance_search_deinit(struct instance_search *search)
{
	vec_deinit(&search->types);
	vec_deinit(&search->spans);
	vec_deinit(&search->chunk);
}

/* A freed object counts too, since the next one is likely to take its place. */
static void note_block(struct instance_search *search, uint64_t address)
{
	word_vec *found = &search->blocks->found;
	uint64_t block = address - address % BLOCK_BYTES;
	if (search->part == HEAP_REST && (!found->count || vec_last(found) != block))
		vec_push(found, block);
}

/* Most of a search's time is spent here, so four words share a branch. */
static size_t next_candidate(const struct instance_search *search, size_t i, size_t count)
{
	const uint64_t *words = search->chunk.items;
	const uint8_t *filter = search->filter;
	while (i + 4 <= count && !(filter[filter_index(words[i])] | filter[filter_index(words[i + 1])] |
				   filter[filter_index(words[i + 2])] | filter[filter_index(words[i + 3])]))
		i += 4;
	while (i < count && !filter[filter_index(words[i])])
		i++;
	return i;
}

bool instance_search_next(struct instance_search *search, word_vec *found)
{
	found->count = 0;
	if (!search->spans.count)
		return false;
	struct span *span = &vec_last(&search->spans);
	uint64_t start = span->start, size = MIN(span->end - start, CHUNK_BYTES);
	vec_reserve(&search->chunk, CHUNK_BYTES / WORD);
	size_t got = space_read_bulk(search->space, start, search->chunk.items, size);
	/* An arena may have been unmapped, and the next one not. */
	span->start += got < size ? round_up(got + 1, MIN_PAGE_BYTES) : size;
	search->spans.count -= span->start >= span->end;
	for (size_t i = 0, count = got / WORD; (i = next_candidate(search, i, count)) < count; i++) {
		const word_vec *types = &search->types;
		uint64_t word = search->chunk.items[i];
		size_t at_most = count_at_most(types->items, types->count, WORD, word);
		if (!at_most || types->items[at_most - 1] != word)
			continue;
		vec_push(found, at_offset(start + i * WORD, -search->type_offset));
		/* In an instance a count of references comes first. Elsewhere it is mostly another address.
		 */
		if (!i || search->chunk.items[i - 1] < COUNT_LIMIT)
			note_block(search, start + i * WORD);
	}
	return true;
}
