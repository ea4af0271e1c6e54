#include "base/span.h"

void spans_append(span_vec *spans, struct span span)
{
	if (span.start >= span.end)
		return;
	if (spans->count && vec_last(spans).end == span.start)
		vec_last(spans).end = span.end;
	else
		vec_push(spans, span);
}

void spans_normalize(span_vec *spans)
{
	vec_sort(spans, compare_leading_words);
	size_t kept = 0;
	vec_each (span, spans) {
		if (kept && span->start <= spans->items[kept - 1].end)
			spans->items[kept - 1].end = MAX(spans->items[kept - 1].end, span->end);
		else
			spans->items[kept++] = *span;
	}
	spans->count = kept;
}

static size_t index_from(const span_vec *spans, uint64_t address)
{
	size_t before = count_at_most(spans->items, spans->count, sizeof *spans->items, address);
	return before - (before && address < spans->items[before - 1].end);
}

const struct span *spans_from(const span_vec *spans, uint64_t address)
{
	size_t index = index_from(spans, address);
	return index < spans->count ? &spans->items[index] : NULL;
}

static struct span clipped(struct span span, struct span range)
{
	return (struct span){ MAX(span.start, range.start), MIN(span.end, range.end) };
}

void spans_intersect(const span_vec *spans, struct span range, span_vec *parts)
{
	for (size_t i = index_from(spans, range.start); i < spans->count && spans->items[i].start < range.end;
	     i++)
		spans_append(parts, clipped(spans->items[i], range));
}

void spans_complement(const span_vec *spans, struct span range, span_vec *parts)
{
	for (size_t i = index_from(spans, range.start); i < spans->count && spans->items[i].start < range.end;
	     i++) {
		spans_append(parts, (struct span){ range.start, spans->items[i].start });
		range.start = spans->items[i].end;
	}
	spans_append(parts, range);
}

uint64_t spans_overlap(const span_vec *spans, struct span range)
{
	uint64_t size = 0;
	for (size_t i = index_from(spans, range.start); i < spans->count && spans->items[i].start < range.end;
	     i++)
		size += span_size(clipped(spans->items[i], range));
	return size;
}
