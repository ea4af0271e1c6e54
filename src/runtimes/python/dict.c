#include "runtimes/python/dict.h"

#include "runtimes/python/str.h"

enum { LOG2_SIZE_LIMIT = 31, SEARCH_LIMIT = 1 << 16, WORD = sizeof(uint64_t) };

static struct dict_cursor keys_open(struct reader *reader, uint64_t keys, uint64_t values)
{
	const struct layout *layout = reader->layout;
	struct dict_cursor cursor = { .reader = reader, .entry_size = 3 * WORD };
	uint64_t size, index_bytes;
	if (layout->version >= 311) {
		unsigned log2_size = read_byte(reader, keys, layout->keys_log2_size),
			 log2_index = read_byte(reader, keys, layout->keys_log2_index_bytes);
		if (log2_size > LOG2_SIZE_LIMIT || log2_index > log2_size + 3)
			return cursor;
		size = UINT64_C(1) << log2_size;
		index_bytes = UINT64_C(1) << log2_index;
		cursor.entry_size = read_byte(reader, keys, layout->keys_kind) ? 2 * WORD : 3 * WORD;
	} else {
		size = read_word(reader, keys, layout->keys_size);
		index_bytes = size * (size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4);
	}
	uint64_t count = read_word(reader, keys, layout->keys_entry_count);
	if (!keys || size >> LOG2_SIZE_LIMIT || size & (size - 1) || count > size)
		return cursor;
	cursor.count = count;
	cursor.entries = at_offset(keys, layout->keys_indices) + index_bytes;
	cursor.values = values ? at_offset(values, layout->values_items) : 0;
	cursor.keys_bytes = cursor.entries - keys + size * 2 / 3 * cursor.entry_size;
	/* From 3.13 the values begin with their capacity, which may be less than the keys'. */
	if (values && layout->values_items)
		cursor.count = MIN(count, read_byte(reader, values, 0));
	return cursor;
}

struct dict_cursor dict_open(struct reader *reader, uint64_t dict)
{
	const struct layout *layout = reader->layout;
	uint64_t keys = read_word(reader, dict, layout->dict_keys);
	if (layout->version > 207)
		return keys_open(reader, keys, read_word(reader, dict, layout->dict_values));
	uint64_t size = read_word(reader, dict, layout->dict_mask) + 1;
	if (!keys || size >> LOG2_SIZE_LIMIT || size & (size - 1))
		size = 0;
	return (struct dict_cursor){ .reader = reader,
				     .entries = keys,
				     .count = size,
				     .entry_size = 3 * WORD,
				     .keys_bytes = size * 3 * WORD };
}

static uint64_t managed_values(struct reader *reader, uint64_t object, uint64_t type, uint64_t *dict)
{
	enum { VALID_FLAG_AT = 3 };
	const struct layout *layout = reader->layout;
	*dict = read_word(reader, object, layout->managed_dict);
	if (layout->version == 311)
		return read_word(reader, object, layout->managed_dict - WORD);
	if (layout->version == 312) {
		uint64_t values = *dict & 1 ? *dict + 1 : 0;
		*dict = values ? 0 : *dict;
		return values;
	}
	uint64_t values = object + read_word(reader, type, layout->type_basic_size);
	return read_word(reader, type, layout->type_flags) & TYPE_HAS_INLINE_VALUES &&
			       read_byte(reader, values, VALID_FLAG_AT)
		       ? values
		       : 0;
}

uint64_t own_values_of(struct reader *reader, uint64_t object, uint64_t type)
{
	/* Room inside the instance stays there when its attributes have moved out. */
	if (reader->layout->version >= 313)
		return object + read_word(reader, type, reader->layout->type_basic_size);
	return managed_values(reader, object, type, &(uint64_t){ 0 });
}

uint64_t values_size(struct reader *reader, uint64_t values, uint64_t keys)
{
	enum { ORDER_EXTRA_BYTES = 2 };
	const struct layout *layout = reader->layout;
	if (layout->version < 311)
		return (uint64_t)(uint32_t)read_int(reader, keys, layout->keys_size) * 2 / 3 * WORD;
	/* Beside the values is a byte for each, with their order. */
	if (layout->version >= 313) {
		uint64_t capacity = read_byte(reader, values, 0);
		return (uint64_t)layout->values_items + capacity * WORD + round_up(capacity, WORD);
	}
	/*
	 * The capacity is not stored. It is the keys' at the time, which shrinks over a class's first 30
	 * instances; the size of the bytes of order bounds it.
	 */
	uint64_t order = MAX(read_byte(reader, values, -1), WORD), most = order - ORDER_EXTRA_BYTES;
	uint64_t capacity = read_word(reader, keys, layout->keys_entry_count) +
			    read_word(reader, keys, layout->keys_usable);
	return order + MIN(MAX(capacity, most - MIN(most, WORD - 1)), most) * WORD;
}

bool values_are_embedded(struct reader *reader, uint64_t values)
{
	enum { EMBEDDED_FLAG_AT = 2 };
	return reader->layout->version >= 313 && read_byte(reader, values, EMBEDDED_FLAG_AT);
}

struct dict_cursor attributes_open(struct reader *reader, uint64_t object, uint64_t *dict)
{
	const struct layout *layout = reader->layout;
	uint64_t type = type_of(reader, object);
	int64_t offset = (int64_t)read_word(reader, type, layout->type_dict_offset);
	if (type && (type == reader->symbols[SYMBOL_OLD_INSTANCE_TYPE] ||
		     type == reader->symbols[SYMBOL_OLD_CLASS_TYPE])) {
		offset = OLD_STYLE_DICT_AT;
	} else if (layout->managed_dict &&
		   read_word(reader, type, layout->type_flags) & TYPE_HAS_MANAGED_DICT) {
		uint64_t values = managed_values(reader, object, type, dict);
		return values ? keys_open(reader, read_word(reader, type, layout->type_shared_keys), values)
			      : dict_open(reader, *dict);
	} else if (offset < 0) {
		/* It follows the items, as in a subclass of tuple. */
		uint64_t items = (uint64_t)llabs(read_int(reader, object, layout->object_length) + 0LL) *
				 read_word(reader, type, layout->type_item_size);
		offset = (int64_t)(round_up(read_word(reader, type, layout->type_basic_size) + items, WORD) +
				   (uint64_t)offset);
	}
	*dict = offset > 0 ? read_word(reader, object + (uint64_t)offset, 0) : 0;
	return dict_open(reader, *dict);
}

bool dict_next(struct dict_cursor *cursor, struct dict_item *item)
{
	while (cursor->next < cursor->count) {
		uint64_t index = cursor->next++;
		*item = (struct dict_item){ 0 };
		if (!cursor->reader->read(cursor->reader, cursor->entries + index * cursor->entry_size,
					  (char *)item + sizeof *item - cursor->entry_size,
					  cursor->entry_size))
			return false;
		if (cursor->values)
			item->value = read_word(cursor->reader, cursor->values + index * WORD, 0);
		if (item->key && item->value)
			return true;
	}
	return false;
}

uint64_t dict_value_address(const struct dict_cursor *cursor)
{
	return (cursor->values ? cursor->values + cursor->next * WORD
			       : cursor->entries + cursor->next * cursor->entry_size) -
	       WORD;
}

uint64_t dict_find(struct dict_cursor cursor, const char *key)
{
	cursor.count = MIN(cursor.count, SEARCH_LIMIT);
	for (struct dict_item item; dict_next(&cursor, &item);)
		if (string_equals(cursor.reader, item.key, key))
			return item.value;
	return 0;
}
