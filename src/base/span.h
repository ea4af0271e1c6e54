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

static inline uint64_t spans_size(const span_vec *spans)
{
	uint64_t size = 0;
	vec_each (span, spans)
		size += span->end - span->start;
	return size;
}
