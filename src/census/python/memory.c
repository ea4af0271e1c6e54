#include "census/python/memory.h"

#include "base/text.h"

/* A failed read costs a system call, which takes as long as reading this many words from a copy. */
enum { READS_PER_WORD = 64, FAILED_READ_WORDS = 32 };

static bool read_memory(struct reader *reader, uint64_t address, void *to, size_t size)
{
	struct census_memory *memory = (struct census_memory *)reader;
	memory->effort_left -= (int64_t)(round_up(size, sizeof(uint64_t)) / sizeof(uint64_t));
	if (census_memory_is_exhausted(memory))
		return false;
	bool read = bulk_read(&memory->bulk, address, to, size);
	memory->effort_left -= read ? 0 : FAILED_READ_WORDS;
	return read;
}

static bool may_hold_objects(const struct mapping *mapping)
{
	return text_starts(mapping->permissions, "rw-") && mapping->permissions[3] != 's' &&
	       !text_starts(mapping->path, "/dev/") && !text_equal(mapping->path, "[stack]");
}

void census_memory_init(struct census_memory *memory, const struct reader *interpreter,
			const struct space *space)
{
	*memory = (struct census_memory){ .reader = *interpreter };
	memory->reader.read = read_memory;
	bulk_init(&memory->bulk, space, may_hold_objects);
}

void census_memory_deinit(struct census_memory *memory)
{
	bulk_deinit(&memory->bulk);
	vec_deinit(&memory->writable);
}

bool census_memory_read_maps(struct census_memory *memory)
{
	memory->writable.count = 0;
	if (!bulk_read_maps(&memory->bulk))
		return false;
	vec_each (mapping, &memory->bulk.maps.mappings)
		if (may_hold_objects(mapping))
			vec_push(&memory->writable, (struct writable){ mapping->start, mapping->end,
								       mapping->inode ? mapping->path : "" });
	memory->mapped_bytes = 0;
	vec_each (mapping, &memory->bulk.maps.mappings)
		memory->mapped_bytes += mapping->permissions[0] == 'r' ? mapping->end - mapping->start : 0;
	memory->effort_left =
		(int64_t)(spans_size(&memory->bulk.committed) / sizeof(uint64_t)) * READS_PER_WORD;
	return true;
}
