#include "runtimes/python/codes.h"

#include "base/clock.h"
#include "base/rlimits.h"
#include "runtimes/python/line_table.h"
#include "runtimes/python/str.h"

enum { LINES_LIMIT_BYTES = 1 << 20, LARGE_STORE_BYTES = 2 << 20, STORE_LIMIT_BYTES = 256 << 20 };

#define SETTLED_NS (100 * MILLISECOND)

/* The start of a code's key in the store; its name, file and line table follow. */
struct code_header {
	int32_t first_line, first_traceable, version;
};

void code_store_deinit(struct code_store *store)
{
	table_deinit(&store->codes);
	table_deinit(&store->places);
	vec_deinit(&store->scratch);
}

static size_t size_of(const struct code_store *store)
{
	return store->codes.arena.total + store->places.arena.total;
}

bool code_store_is_large(const struct code_store *store)
{
	return size_of(store) > LARGE_STORE_BYTES;
}

/* NO_ID if the key is new and the store is full. */
static uint32_t intern_if_room(struct code_store *store, struct table *table, const void *key, size_t size)
{
	if (size_of(store) <= STORE_LIMIT_BYTES)
		return table_intern(table, key, size);
	uint32_t id = table_find(table, key, size);
	if (id == NO_ID)
		shortage_report(SHORTAGE_CODE_STORE);
	return id;
}

static const struct code *code_at(struct code_store *store, uint32_t id, size_t lines_size)
{
	struct code *code = table_value(&store->codes, id);
	if (code->name)
		return code;
	const struct code_header *header = table_key(&store->codes, id);
	const char *name = (const char *)(header + 1);
	*code = (struct code){
		.name = name,
		.file = name + strlen(name) + 1,
		.lines = (const uint8_t *)header + table_key_size(&store->codes, id) - lines_size,
		.lines_size = lines_size,
		.first_line = header->first_line,
		.first_traceable = header->first_traceable,
		.version = header->version,
	};
	return code;
}

const struct python_place *code_store_copy_place(struct code_store *store, const struct python_place *place)
{
	const char *key = place->code->name - sizeof(struct code_header);
	uint32_t id = table_intern(&store->codes, key, (size_t)((const char *)place->code->lines - key));
	struct python_place copy = { code_at(store, id, 0), place->line };
	return table_key(&store->places, table_intern(&store->places, &copy, sizeof copy));
}

const struct python_place *code_store_place(struct code_store *store, const struct code *code,
					    int64_t position)
{
	struct python_place place = { code, line_at(code->version, code->lines, code->lines_size,
						    code->first_line, position) };
	uint32_t id = intern_if_room(store, &store->places, &place, sizeof place);
	return id == NO_ID ? NULL : table_key(&store->places, id);
}

const struct code *code_store_named(struct code_store *store, const char *name, const char *file)
{
	byte_vec *key = &store->scratch;
	key->count = 0;
	vec_extend(key, sizeof(struct code_header) + strlen(name) + strlen(file) + 2);
	stpcpy(stpcpy((char *)key->items + sizeof(struct code_header), name) + 1, file);
	uint32_t id = intern_if_room(store, &store->codes, key->items, key->count);
	return id == NO_ID ? NULL : code_at(store, id, 0);
}

static bool append_names(struct reader *reader, uint64_t address, byte_vec *key)
{
	return string_append(reader, read_word(reader, address, reader->layout->code_name), key) &&
	       string_append(reader, read_word(reader, address, reader->layout->code_file), key);
}

/* Freed code is often replaced by code whose strings have the same addresses, so pointers prove nothing. */
static uint64_t fingerprint(struct code_store *store, struct reader *reader, uint64_t address)
{
	const struct layout *layout = reader->layout;
	uint64_t words[] = { read_word(reader, address, layout->code_lines),
			     (uint64_t)read_int(reader, address, layout->code_first_line),
			     layout->code_version ? (uint64_t)read_int(reader, address, layout->code_version)
						  : 0 };
	store->scratch.count = 0;
	if (!words[2] && append_names(reader, address, &store->scratch))
		words[2] = hash_bytes(store->scratch.items, store->scratch.count);
	return hash_bytes(words, sizeof words);
}

static const struct code *read_code(struct code_store *store, struct reader *reader, uint64_t address)
{
	const struct layout *layout = reader->layout;
	struct code_header header = { read_int(reader, address, layout->code_first_line), 0,
				      layout->version };
	if (layout->code_first_traceable)
		header.first_traceable = read_int(reader, address, layout->code_first_traceable);
	byte_vec *key = &store->scratch;
	vec_reserve(key, sizeof header);
	memcpy(key->items, &header, key->count = sizeof header);
	if (!append_names(reader, address, key))
		return NULL;
	uint64_t lines = read_word(reader, address, layout->code_lines),
		 size = read_word(reader, lines, layout->object_length);
	size = size > LINES_LIMIT_BYTES ? 0 : size;
	vec_reserve(key, key->count + size);
	if (!reader->read(reader, at_offset(lines, layout->bytes_data), key->items + key->count, size))
		return NULL;
	key->count += size;
	uint32_t id = intern_if_room(store, &store->codes, key->items, key->count);
	return id == NO_ID ? NULL : code_at(store, id, size);
}

const struct code *code_identify(struct code_store *store, struct code_slot *slot, struct reader *reader,
				 uint64_t address, uint64_t walk)
{
	if (slot->checked_in_walk == walk)
		return slot->code;
	slot->checked_in_walk = walk;
	const struct code *code = NULL;
	if (type_of(reader, address) == reader->symbols[SYMBOL_CODE_TYPE]) {
		uint64_t found = fingerprint(store, reader, address);
		code = slot->code && !slot->reused && found == slot->fingerprint
			       ? slot->code
			       : read_code(store, reader, address);
		slot->fingerprint = found;
	}
	if (code != slot->code) {
		slot->reused |= slot->code != NULL;
		slot->since_ns = clock_now();
	}
	return slot->code = code;
}

bool code_slot_is_settled(const struct code_slot *slot, int64_t now_ns)
{
	return slot->code && !slot->reused && now_ns - slot->since_ns > SETTLED_NS;
}
