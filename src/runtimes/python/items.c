#include "runtimes/python/items.h"

#include "base/text.h"
#include "runtimes/python/str.h"

enum { WORD = sizeof(uint64_t), SCAN_LIMIT = 512 };

int name_interest(const char *name)
{
	static const char *const names[] = { "name", "query_string", "QUERY_STRING", "url",
					     "path", "PATH_INFO",    "method",       "REQUEST_METHOD" };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_equal(name, names[i]))
			return (int)i;
	return -1;
}

static bool read_array(struct reader *reader, uint64_t array, uint64_t length, struct items *items)
{
	for (; items->count < MIN(length, ITEM_LIMIT); items->count++)
		if (!(items->items[items->count].value = read_word(reader, array, (int)items->count * WORD)))
			return false;
	return true;
}

static void read_set(struct reader *reader, uint64_t set, struct items *items)
{
	const struct layout *layout = reader->layout;
	bool old = layout->version == 207;
	uint64_t table = read_word(reader, set, layout->set_table),
		 mask = read_word(reader, set, layout->set_mask);
	for (int i = 0; (uint64_t)i <= MIN(mask, SCAN_LIMIT) && items->count < ITEM_LIMIT; i++) {
		uint64_t key = read_word(reader, table, (2 * i + old) * WORD);
		/* What is removed leaves a mark. */
		if (key && (old ? !string_equals(reader, key, "<dummy key>")
				: read_word(reader, table, (2 * i + 1) * WORD) != UINT64_MAX))
			items->items[items->count++].value = key;
	}
}

static bool is_interesting(struct reader *reader, uint64_t key)
{
	scoped_vec byte_vec text = { 0 };
	return string_append(reader, key, &text) && name_interest((char *)text.items) >= 0;
}

static void add_entries(struct dict_cursor cursor, bool sifts, bool interesting, struct items *items)
{
	cursor.count = MIN(cursor.count, SCAN_LIMIT);
	for (struct dict_item item; items->count < ITEM_LIMIT && dict_next(&cursor, &item);)
		if (!sifts || is_interesting(cursor.reader, item.key) == interesting)
			items->items[items->count++] = item;
}

/* A WSGI environment is too long to show, and its URL comes late. */
static void read_dict(struct reader *reader, uint64_t dict, uint64_t length, struct items *items)
{
	bool sifts = length > ITEM_LIMIT && length <= SCAN_LIMIT;
	if (sifts)
		add_entries(dict_open(reader, dict), true, true, items);
	add_entries(dict_open(reader, dict), sifts, false, items);
}

bool items_read(struct reader *reader, uint64_t object, enum shape shape, struct items *items)
{
	const struct layout *layout = reader->layout;
	bool fill_is_first = shape == SHAPE_SET || (shape == SHAPE_DICT && layout->version == 207);
	uint64_t length = read_word(reader, object, layout->object_length + (fill_is_first ? WORD : 0));
	*items = (struct items){ 0 };
	if (shape == SHAPE_DICT)
		read_dict(reader, object, length, items);
	else if (shape == SHAPE_SET)
		read_set(reader, object, items);
	else if (!read_array(reader,
			     shape == SHAPE_LIST ? read_word(reader, object, layout->list_items)
						 : at_offset(object, layout->tuple_items),
			     length, items))
		return false;
	items->has_more = items->count < length;
	/* While a list is being sorted it looks empty, and has a capacity of -1. */
	return items->count <= length && !(length >> 48) &&
	       (shape != SHAPE_LIST || !(read_word(reader, object, layout->list_capacity) >> 63));
}
