/*
 * Reading much of a process's memory: from a copy, if one has been made, and otherwise through a window that
 * moves over it, with a cache of pages beside that.
 */
#pragma once

#include "space/space.h"

/* A multiple of every pool size. */
enum { BULK_WINDOW_BYTES = 4 << 20 };

struct copied_span {
	uint64_t start, end;
	const uint8_t *bytes;
};

struct bulk {
	const struct space *space;
	struct maps maps;
	bool (*wants)(const struct mapping *mapping);
	bool leaves_swap;   /* reading a page would bring it back into memory */
	span_vec committed; /* of the wanted mappings, with no span across two of them */
	span_vec swapped;   /* what `leaves_swap` has kept out of that */
	uint8_t *buffer;
	size_t buffer_size;
	VEC(struct copied_span) copied; /* empty if there is no copy */
	struct copied_span recent;
	uint64_t *cached_pages;
	uint8_t *cache;
};

struct bytes {
	const uint8_t *at;
	size_t size;
};

/* The most that it allocates besides a copy. */
extern const size_t bulk_overhead;

void bulk_init(struct bulk *bulk, const struct space *space, bool (*wants)(const struct mapping *mapping));
/* A zeroed one may be deinitialised. */
void bulk_deinit(struct bulk *bulk);

/* Finds out anew what is mapped and committed. */
must_check bool bulk_read_maps(struct bulk *bulk);

/* Gets the pages for a window, or for a copy so that the pause need not. Drops any copy. */
must_check bool bulk_reserve(struct bulk *bulk, size_t size);

/* Copies all that is committed, calling `between`, if any, before each megabyte. Fails past the reserve. */
must_check bool bulk_copy(struct bulk *bulk, void (*between)(void *), void *context);

/* Moves the window to a part of a committed span, of up to BULK_WINDOW_BYTES. `span` shrinks to what was
 * read. */
const uint8_t *bulk_window(struct bulk *bulk, struct span *span);

struct bytes bulk_move_window(struct bulk *bulk, uint64_t address, size_t least);

/*
 * For reading in order of address: all that the window has from there on, which is less than `least` only
 * where committed memory ends. The bytes are valid until the window next moves.
 */
static inline struct bytes bulk_view(struct bulk *bulk, uint64_t address, size_t least)
{
	const struct copied_span *recent = &bulk->recent;
	if (address < recent->start || address >= recent->end || recent->end - address < least)
		return bulk_move_window(bulk, address, least);
	return (struct bytes){ recent->bytes + (address - recent->start), recent->end - address };
}

/* Up to the end of its page, from the window or the cache; NULL if it cannot be read. */
const uint8_t *bulk_find(struct bulk *bulk, uint64_t address);
must_check bool bulk_read(struct bulk *bulk, uint64_t address, void *to, size_t size);

/* The same, but no older than the window. */
must_check bool bulk_read_uncached(struct bulk *bulk, uint64_t address, void *to, size_t size);

/* So that what is read next is fresh, unless there is a copy. */
void bulk_forget_window(struct bulk *bulk);
void bulk_forget_cache(struct bulk *bulk);

/* Appends the committed parts of a module's writable segments. */
void bulk_list_variables(const struct bulk *bulk, const struct region *region, span_vec *parts);

static inline uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;
	return *(uint64_t *)memcpy(&word, bytes, sizeof word);
}

/* 0 if it cannot be read. */
static inline uint64_t bulk_word(struct bulk *bulk, uint64_t address)
{
	uint64_t word;
	return bulk_read(bulk, address, &word, sizeof word) ? word : 0;
}
