/* One bit for each word of the target's writable memory, made a megabyte at a time as it is needed. */
#pragma once

#include "base/table.h"
#include "census/python/memory.h"

enum { ZONE_BITS = 20, PAGES_IN_ZONE = (1 << ZONE_BITS) / MIN_PAGE_BYTES };

enum page_use { PAGE_UNKNOWN, PAGE_POOL, PAGE_OTHER, PAGE_FOREIGN /* not writable */ };

struct zone {
	uint64_t *bits;
	uint8_t pages[PAGES_IN_ZONE];
};

struct marks {
	const struct census_memory *memory;
	struct table zones;
	size_t bytes;
	struct {
		uint64_t number;
		struct zone *zone;
	} recent[1024];
};

void marks_init(struct marks *marks, const struct census_memory *memory);
void marks_deinit(struct marks *marks);
void marks_clear(struct marks *marks);

struct zone *marks_find_zone(struct marks *marks, uint64_t address);

/* NULL where nothing writable is mapped. */
static inline struct zone *marks_zone(struct marks *marks, uint64_t address)
{
	uint64_t number = address >> ZONE_BITS;
	__auto_type recent = &marks->recent[number % COUNT_OF(marks->recent)];
	if (recent->number != number) {
		recent->number = number;
		recent->zone = marks_find_zone(marks, address);
	}
	return recent->zone;
}

static inline uint8_t *zone_page(struct zone *zone, uint64_t address)
{
	return &zone->pages[address / MIN_PAGE_BYTES % PAGES_IN_ZONE];
}

/* False if it was set already. */
bool marks_set(struct marks *marks, struct zone *zone, uint64_t address);
