#include "census/python/marks.h"

enum { WORDS_IN_ZONE = (1 << ZONE_BITS) / 8, ZONE_BITMAP_BYTES = WORDS_IN_ZONE / 8 };

void marks_init(struct marks *marks, const struct census_memory *memory)
{
	*marks = (struct marks){ .memory = memory, .zones = TABLE_OF(struct zone) };
}

void marks_clear(struct marks *marks)
{
	for (uint32_t id = 0; id < table_count(&marks->zones); id++) {
		struct zone *zone = table_value(&marks->zones, id);
		free(zone->bits);
		zone->bits = NULL;
	}
	marks->bytes = 0;
}

void marks_deinit(struct marks *marks)
{
	marks_clear(marks);
	table_deinit(&marks->zones);
}

struct zone *marks_find_zone(struct marks *marks, uint64_t address)
{
	uint64_t number = address >> ZONE_BITS, start = number << ZONE_BITS;
	const __auto_type writable = &marks->memory->writable;
	size_t before = count_at_most(writable->items, writable->count, sizeof *writable->items,
				      start + (1 << ZONE_BITS) - 1);
	if (!before || writable->items[before - 1].end <= start)
		return NULL;
	bool added;
	struct zone *zone = table_put(&marks->zones, &number, sizeof number, &added);
	for (size_t page = 0; added && page < PAGES_IN_ZONE; page++)
		zone->pages[page] =
			vec_find_range(writable, start + page * MIN_PAGE_BYTES) ? PAGE_UNKNOWN : PAGE_FOREIGN;
	return zone;
}

bool marks_set(struct marks *marks, struct zone *zone, uint64_t address)
{
	if (!zone->bits) {
		zone->bits = allocate(1, ZONE_BITMAP_BYTES);
		marks->bytes += ZONE_BITMAP_BYTES;
	}
	uint64_t word = address / 8 % WORDS_IN_ZONE, bit = UINT64_C(1) << word % 64,
		 *bits = &zone->bits[word / 64];
	bool fresh = !(*bits & bit);
	*bits |= bit;
	return fresh;
}
