/* An interpreter's memory, however it is got at. What cannot be read reads as zero. */
#pragma once

#include "runtimes/python/build.h"

/* Memory of the target's that has been copied. */
struct copied_part {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
};

static inline bool copied_part_read(const struct copied_part *part, uint64_t address, void *to, size_t size)
{
	bool holds = address - part->start < part->size && size - 1 < part->size - (address - part->start);
	if (holds)
		memcpy(to, part->bytes + (address - part->start), size);
	return holds;
}

struct reader {
	bool (*read)(struct reader *self, uint64_t address, void *to, size_t size);
	const struct build *build;
	const struct layout *layout;
	uint64_t bias;                  /* of the interpreter's module */
	uint64_t symbols[SYMBOL_COUNT]; /* in this process; 0 if the version has no such symbol */
	/* `read` may leave here the bytes around its last answer. A stopped thread waits for each call saved.
	 */
	struct copied_part nearby;
};

static inline uint64_t at_offset(uint64_t address, int offset)
{
	return address + (uint64_t)(int64_t)offset;
}

static inline bool read_field(struct reader *reader, uint64_t address, int offset, void *to, size_t size)
{
	uint64_t at = at_offset(address, offset);
	return copied_part_read(&reader->nearby, at, to, size) || reader->read(reader, at, to, size);
}

static inline uint64_t read_sized(struct reader *reader, uint64_t address, int offset, size_t size)
{
	uint64_t value = 0;
	return address && read_field(reader, address, offset, &value, size) ? value : 0;
}

static inline uint64_t read_word(struct reader *reader, uint64_t address, int offset)
{
	return read_sized(reader, address, offset, sizeof(uint64_t));
}

static inline int32_t read_int(struct reader *reader, uint64_t address, int offset)
{
	return (int32_t)read_sized(reader, address, offset, sizeof(int32_t));
}

static inline uint8_t read_byte(struct reader *reader, uint64_t address, int offset)
{
	return (uint8_t)read_sized(reader, address, offset, 1);
}

/* The low bits of a frame's references are flags. */
static inline uint64_t read_reference(struct reader *reader, uint64_t address, int offset)
{
	enum { TAGS = 3 };
	return read_word(reader, address, offset) & ~(uint64_t)TAGS;
}

static inline uint64_t type_of(struct reader *reader, uint64_t object)
{
	return read_word(reader, object, reader->layout->object_type);
}

/* The newest; the main one is the last. */
static inline uint64_t first_interpreter(struct reader *reader)
{
	return read_word(reader, reader->symbols[SYMBOL_INTERPRETERS], 0);
}

enum { INTERPRETER_LIMIT = 256, THREAD_STATE_LIMIT = 100000 };

/* In Python 2's old-style classes, and in their instances. */
enum { OLD_STYLE_DICT_AT = 24 };

static inline int deque_block_items(const struct reader *reader)
{
	return reader->layout->version == 207 ? 62 : 64;
}

static inline uint64_t main_interpreter(struct reader *reader)
{
	uint64_t interpreter = first_interpreter(reader), next;
	for (int i = 0; i < INTERPRETER_LIMIT &&
			(next = read_word(reader, interpreter, reader->layout->interpreter_next));
	     i++)
		interpreter = next;
	return interpreter;
}
