/* Growable arrays. A zeroed one is empty. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define VEC(type)                                                                                            \
	struct {                                                                                             \
		type *items;                                                                                 \
		size_t count, capacity;                                                                      \
	}

static inline void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = MAX(wanted, MAX(2 * *capacity, 8));
	return reallocate(items, *capacity, item_size);
}

#define vec_reserve(v, wanted) ((v)->items = vec_grow((v)->items, &(v)->capacity, wanted, sizeof *(v)->items))
#define vec_push(v, ...) (vec_reserve(v, (v)->count + 1), (v)->items[(v)->count++] = (__VA_ARGS__))
#define vec_last(v) ((v)->items[(v)->count - 1])
#define vec_each(item, v)                                                                                    \
	for (__auto_type item = (v)->items; (item) && (item) < (v)->items + (v)->count; (item)++)
#define vec_deinit(v) (free((v)->items), memset(v, 0, sizeof *(v)))
#define vec_sort(v, compare)                                                                                 \
	((v)->count ? qsort((v)->items, (v)->count, sizeof *(v)->items, compare) : (void)0)

/* Lengthens a vector to at least `wanted` items; the new ones are zero. */
#define vec_extend(v, wanted)                                                                                \
	do {                                                                                                 \
		size_t wanted_ = (wanted);                                                                   \
		if (wanted_ > (v)->count || !(v)->items) {                                                   \
			vec_reserve(v, wanted_);                                                             \
			memset((v)->items + (v)->count, 0, (wanted_ - (v)->count) * sizeof *(v)->items);     \
			(v)->count = wanted_;                                                                \
		}                                                                                            \
	} while (0)

/* The items pointer comes first, so freeing it is all that a vector needs. */
#define scoped_vec scoped_free

typedef VEC(uint32_t) id_vec;
typedef VEC(uint64_t) word_vec;
typedef VEC(uint8_t) byte_vec;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* In items sorted by a leading uint64_t, how many have one that is at most `key`. */
static inline size_t count_at_most(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static inline int compare_leading_words(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* For items that begin with uint64_t start and end, sorted by start: the one that holds `key`. */
static inline void *range_find(void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t before = count_at_most(items, count, item_size, key);
	if (!before)
		return NULL;
	uint64_t *range = (uint64_t *)((char *)items + (before - 1) * item_size);
	return key < range[1] ? range : NULL;
}

#define vec_find_range(v, key)                                                                               \
	((__typeof__((v)->items))range_find((v)->items, (v)->count, sizeof *(v)->items, key))

/* The numbers below `count`, to be freed. */
static inline uint32_t *ids_below(uint32_t count)
{
	uint32_t *ids = allocate(count, sizeof *ids);
	for (uint32_t id = 0; id < count; id++)
		ids[id] = id;
	return ids;
}
