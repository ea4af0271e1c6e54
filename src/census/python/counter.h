/* Counting each object once: those in Python's allocator as its blocks come, the rest as words lead to them.
 */
#pragma once

#include "census/python/state.h"

struct counter {
	struct census *census;
	struct reader *reader;
	struct types *types;
	uint32_t pool_size;
	span_vec pending;  /* words outside the pools that have yet to be followed */
	word_vec links;    /* collector headers, likewise */
	word_vec arrays;   /* NumPy's, likewise */
	span_vec segments; /* without the GIL, these take the place of the pools */
};

enum page_use counter_page_use(struct counter *counter, struct zone *zone, uint64_t address);

/* `room` is as for extent_of. False if it cannot be such an object. */
bool counter_add(struct counter *counter, struct python_type *type, uint64_t object, uint64_t room,
		 struct extent *extent);

/* These count what lies outside Python's allocator, if it is an object and is new. */
void counter_follow(struct counter *counter, uint64_t address);
void counter_follow_words(struct counter *counter, const uint8_t *bytes, size_t size);
void counter_follow_links(struct counter *counter, uint64_t next, uint64_t previous);

/* Follows all that is waiting. */
must_check bool counter_drain(struct counter *counter, double done, struct error *err);
must_check bool counter_may_go_on(struct counter *counter, double done, struct error *err);

/* With -X dev or PYTHONMALLOC=debug, a block begins with its size, a letter and a guard. */
static inline uint32_t debug_header_size(uint64_t second_word)
{
	return second_word == (UINT64_C(0xfdfdfdfdfdfdfd00) | 'o') ||
			       second_word == (UINT64_C(0xfbfbfbfbfbfbfb00) | 'o')
		       ? 2 * sizeof second_word
		       : 0;
}
