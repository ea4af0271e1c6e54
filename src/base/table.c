#include "base/table.h"

enum { FIRST_SLOTS = 8 };

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ hash >> 29;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	const unsigned char *at = bytes;
	uint64_t hash = size, word;
	for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return mix(mix(hash, word), 0);
}

void table_deinit(struct table *table)
{
	arena_deinit(&table->arena);
	free(table->entries.items);
	free(table->slots);
	*table = (struct table){ .value_size = table->value_size };
}

static uint32_t *slot_for(const struct table *table, const void *key, size_t size, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
		if (!*slot)
			return slot;
		const struct table_entry *entry = &table->entries.items[*slot - 1];
		if (entry->hash == hash && entry->size == size &&
		    (!size || memcmp(entry->key, key, size) == 0))
			return slot;
	}
}

static void double_slots(struct table *table)
{
	free(table->slots);
	table->slot_count = MAX(2 * table->slot_count, FIRST_SLOTS);
	table->slots = allocate(table->slot_count, sizeof *table->slots);
	size_t mask = table->slot_count - 1;
	for (uint32_t id = 0; id < table_count(table); id++) {
		size_t at = table->entries.items[id].hash & mask;
		while (table->slots[at])
			at = (at + 1) & mask;
		table->slots[at] = id + 1;
	}
}

static char *store_key(struct table *table, const void *key, size_t size)
{
	size_t value_bytes = round_up(table->value_size, sizeof(uint64_t));
	char *stored = (char *)arena_allocate(&table->arena, 1, value_bytes + size + 1) + value_bytes;
	return size ? memcpy(stored, key, size) : stored;
}

uint32_t table_find(const struct table *table, const void *key, size_t size)
{
	return table->slots ? *slot_for(table, key, size, (uint32_t)hash_bytes(key, size)) - 1 : NO_ID;
}

uint32_t table_intern(struct table *table, const void *key, size_t size)
{
	if (2 * table->entries.count >= table->slot_count)
		double_slots(table);
	uint32_t hash = (uint32_t)hash_bytes(key, size);
	uint32_t *slot = slot_for(table, key, size, hash);
	if (!*slot) {
		struct table_entry entry = { store_key(table, key, size), (uint32_t)size, hash };
		vec_push(&table->entries, entry);
		*slot = table_count(table);
	}
	return *slot - 1;
}

void *table_put(struct table *table, const void *key, size_t size, bool *added)
{
	uint32_t next = table_count(table), id = table_intern(table, key, size);
	if (added)
		*added = id == next;
	return table_value(table, id);
}
