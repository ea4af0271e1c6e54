/*
 * Interning: each distinct key (any bytes) gets the next id, from 0, and a zeroed value of
 * value_size bytes. Keys and values never move. A stored key is aligned and followed by a NUL.
 * A struct used as a key must have no padding.
 */
#pragma once

#include "base/arena.h"

#define NO_ID UINT32_MAX

struct table_entry {
	char *key;
	uint32_t size, hash;
};

struct table {
	size_t value_size;
	VEC(struct table_entry) entries;
	uint32_t *slots; /* id + 1 */
	size_t slot_count;
	struct arena arena;
};

#define TABLE_OF(value_type) ((struct table){ .value_size = sizeof(value_type) })

/* Leaves the table empty and usable. */
void table_deinit(struct table *table);
#define scoped_table scoped(table_deinit) struct table

uint32_t table_find(const struct table *table, const void *key, size_t size);
uint32_t table_intern(struct table *table, const void *key, size_t size);

/* The key's value, added if need be. `added` may be NULL. */
void *table_put(struct table *table, const void *key, size_t size, bool *added)
	__attribute__((returns_nonnull));

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint32_t table_count(const struct table *table)
{
	return (uint32_t)table->entries.count;
}

static inline const void *table_key(const struct table *table, uint32_t id)
{
	return table->entries.items[id].key;
}

static inline size_t table_key_size(const struct table *table, uint32_t id)
{
	return table->entries.items[id].size;
}

static inline void *table_value(const struct table *table, uint32_t id)
{
	return table->entries.items[id].key - round_up(table->value_size, sizeof(uint64_t));
}
