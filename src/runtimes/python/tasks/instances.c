#include "runtimes/python/tasks/instances.h"

#include "base/text.h"
#include "runtimes/python/dict.h"

#include <limits.h>

enum {
	WORD = sizeof(uint64_t),
	WORD_BITS = 64,
	TYPE_IS_TYPE_BIT = 31,
	TYPE_LIMIT = 4096,
	CHUNK_BYTES = 256 << 10
};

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

static size_t filter_bit(uint64_t address)
{
	return (address >> 4) % (sizeof((struct instance_search *)0)->filter * CHAR_BIT);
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

void instance_search_init(struct instance_search *search, struct reader *reader, const struct space *space,
			  const word_vec *types)
{
	search->space = space;
	search->type_offset = reader->layout->object_type;
	vec_each (type, types)
		vec_push(&search->types, *type);
	for (size_t i = 0; i < search->types.count; i++) {
		size_t bit = filter_bit(search->types.items[i]);
		search->filter[bit / WORD_BITS] |= UINT64_C(1) << bit % WORD_BITS;
		add_subclasses(reader, search->types.items[i], &search->types);
	}
	vec_sort(&search->types, compare_leading_words);
	scoped_maps maps = { 0 };
	if (!types->count || !space_read_maps(space, &maps))
		return;
	vec_each (mapping, &maps.mappings)
		if (may_hold_objects(mapping))
			search->swapped_bytes += space_list_resident(
				space, (struct span){ mapping->start, mapping->end }, &search->spans);
	vec_sort(&search->spans, compare_descending);
}

void instance_search_deinit(struct instance_search *search)
{
	vec_deinit(&search->types);
	vec_deinit(&search->spans);
	vec_deinit(&search->chunk);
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
	const uint64_t *words = search->chunk.items, *filter = search->filter;
	const word_vec *types = &search->types;
	uint64_t lowest = types->items[0], reach = vec_last(types) - lowest;
	for (size_t i = 0; i < got / WORD; i++) {
		size_t bit = filter_bit(words[i]);
		if (!(filter[bit / WORD_BITS] >> bit % WORD_BITS & (words[i] - lowest <= reach)))
			continue;
		if (types->items[count_at_most(types->items, types->count, WORD, words[i]) - 1] == words[i])
			vec_push(found, at_offset(start + i * WORD, -search->type_offset));
	}
	return true;
}
