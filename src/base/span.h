/* Ranges of addresses. */
#pragma once

#include "base/vec.h"

struct span {
	uint64_t start, end;
};

typedef VEC(struct span) span_vec;

static inline bool span_holds(struct span span, uint64_t address)
{
	return span.start <= address && address < span.end;
}

static inline uint64_t span_size(struct span span)
{
	return span.end - span.start;
}

static inline uint64_t spans_size(const span_vec *spans)
{
	uint64_t size = 0;
	vec_each (span, spans)
		size += span_size(*span);
	return size;
}

/* Lengthens the last span if this one continues it. An empty one is left out. */
void spans_append(span_vec *spans, struct span span);

/* Sorts them, and joins those that touch or overlap. The functions below take only such lists. */
void spans_normalize(span_vec *spans);

/* Both append the parts of `range`: those that the spans cover, or those that they do not. */
void spans_intersect(const span_vec *spans, struct span range, span_vec *parts);
void spans_complement(const span_vec *spans, struct span range, span_vec *parts);

/* How much of `range` they cover. */
uint64_t spans_overlap(const span_vec *spans, struct span range);

/* The first that ends after `address`, or NULL. */
const struct span *spans_from(const span_vec *spans, uint64_t address);
