/* Dictionaries and the attributes of instances, in every version's representation. */
#pragma once

#include "runtimes/python/reader.h"

enum { TYPE_HAS_INLINE_VALUES = 1 << 2, TYPE_HAS_MANAGED_DICT = 1 << 4 };

/* Where the entries lie. A split table keeps its values apart from keys that instances share. */
struct dict_cursor {
	struct reader *reader;
	uint64_t entries, values, count, next;
	size_t entry_size;
	uint64_t keys_bytes; /* the size of the block of keys */
};

struct dict_item {
	uint64_t hash, key, value; /* the hash is 0 in a table of only strings */
};

struct dict_cursor dict_open(struct reader *reader, uint64_t dict);

/* `dict` gets the instance's dict, or 0 if it has none, as is usual from 3.11. */
struct dict_cursor attributes_open(struct reader *reader, uint64_t object, uint64_t *dict);

/* From 3.11: the block with an instance's attribute values, where that is the instance's own; or 0. */
uint64_t own_values_of(struct reader *reader, uint64_t object, uint64_t type);

/* The size of a block of values that goes with these shared keys. */
uint64_t values_size(struct reader *reader, uint64_t values, uint64_t keys);

/* From 3.13 a dict that is made for an instance goes on using the values inside that. */
bool values_are_embedded(struct reader *reader, uint64_t values);

must_check bool dict_next(struct dict_cursor *cursor, struct dict_item *item);

/* Where the value of the item that dict_next last gave is kept. */
uint64_t dict_value_address(const struct dict_cursor *cursor);

/* The value for a string key, or 0. */
uint64_t dict_find(struct dict_cursor cursor, const char *key);

static inline uint64_t attribute_find(struct reader *reader, uint64_t object, const char *name)
{
	return dict_find(attributes_open(reader, object, &(uint64_t){ 0 }), name);
}
