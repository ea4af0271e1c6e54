#include "census/native/types.h"

#include "census/graph/paths.h"

#include <inttypes.h>

enum { HEAD_BYTES = 64, EXACT_SIZE_LIMIT = 1024 };

void block_types_init(struct block_types *types, const struct space *space, struct symbolizer *symbolizer,
		      struct table *texts)
{
	*types = (struct block_types){ .texts = texts, .known = TABLE_OF(uint32_t) };
	classes_init(&types->classes, space, symbolizer);
}

void block_types_deinit(struct block_types *types)
{
	classes_deinit(&types->classes);
	table_deinit(&types->known);
}

/* The length of the printable character in UTF-8 that the bytes begin with, or 0. */
static size_t character_bytes(const uint8_t *bytes, size_t size)
{
	if (*bytes < 0x80)
		return (*bytes >= ' ' && *bytes < 0x7f) || *bytes == '\n' || *bytes == '\r' || *bytes == '\t';
	size_t length = *bytes < 0xc2 ? 0 : *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : *bytes < 0xf5 ? 4 : 0;
	for (size_t i = 1; i < MIN(length, size); i++)
		if (bytes[i] >> 6 != 2)
			return 0;
	return MIN(length, size);
}

bool looks_like_text(const uint8_t *head, size_t size)
{
	/* A pointer has up to six bytes before a zero. Rounding leaves up to 23 unused. */
	enum { LEAST_BYTES = 7, HEADER_LIMIT_BYTES = 9, SLACK_BYTES = 24 };
	for (size_t start = 0, end; start <= HEADER_LIMIT_BYTES && start < size; start = end + 1) {
		end = start;
		for (size_t length; end < size && (length = character_bytes(head + end, size - end));)
			end += length;
		if (end - start >= LEAST_BYTES && (end == size || !head[end]))
			return end + SLACK_BYTES >= size;
	}
	return false;
}

static char *size_name(uint64_t size, bool is_text)
{
	const char *kind = is_text ? "text" : "data";
	if (size <= EXACT_SIZE_LIMIT)
		return text_format("[%s, %" PRIu64 " bytes]", kind, size);
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;
	for (size >>= 11; size >= 1024 && unit + 1 < COUNT_OF(units); size >>= 10)
		unit++;
	return text_format("[%s, %" PRIu64 " to %" PRIu64 " %s]", kind, size, 2 * size, units[unit]);
}

uint32_t block_type(struct block_types *types, struct bulk *bulk, struct span block)
{
	uint64_t head[HEAD_BYTES / sizeof(uint64_t)] = { 0 }, size = span_size(block);
	size_t wanted = MIN(size, sizeof head);
	struct bytes bytes = bulk_view(bulk, block.start, wanted);
	memcpy(head, bytes.at, MIN(bytes.size, wanted));
	const char *class = classes_of_block(&types->classes, head, size);
	/* Many servers put a header of their own before each object. It may as well be a member of a plain
	 * struct. */
	size_t offset = 0;
	while (!class && ++offset < COUNT_OF(head))
		class = head[offset] ? classes_of_word(&types->classes, head[offset]) : NULL;
	bool is_text = !class && looks_like_text((const uint8_t *)head, wanted), added;
	/* Large blocks go by the power of two at or above their size, or a leak of strings would fill many
	 * rows. */
	if (size > EXACT_SIZE_LIMIT)
		size = UINT64_C(1) << (64 - __builtin_clzll(size - 1));
	uint64_t key[] = { (uintptr_t) class, class ? offset : size << 1 | is_text };
	uint32_t *id = table_put(&types->known, key, sizeof key, &added);
	if (added) {
		scoped_free char *name =
			!class   ? size_name(size, is_text)
			: offset ? text_format("[data with %s at +%zu]", class, offset * sizeof *head)
				 : text_copy(class);
		*id = text_id(types->texts, name);
	}
	return *id;
}
