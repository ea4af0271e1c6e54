#include "runtimes/python/tasks/watch.h"

#include "base/table.h"

enum { PASSES = 3, GAP_BYTES = 256, RECENT_SPANS = 8 };

static uint32_t span_around(span_vec *spans, uint64_t start, uint64_t end)
{
	for (size_t i = spans->count; i && spans->count - i < RECENT_SPANS; i--) {
		struct span *span = &spans->items[i - 1];
		if (start <= span->end + GAP_BYTES && span->start <= end + GAP_BYTES) {
			*span = (struct span){ MIN(span->start, start), MAX(span->end, end) };
			return (uint32_t)i - 1;
		}
	}
	vec_push(spans, (struct span){ start, end });
	return (uint32_t)spans->count - 1;
}

static bool read_watched(struct reader *reader, uint64_t address, void *to, size_t size)
{
	struct watch *watch = (struct watch *)reader;
	if (!watch->source->read(watch->source, address, to, size))
		return false;
	vec_push(&watch->reads, (struct watched_read){ address, (uint32_t)size,
						       span_around(&watch->spans, address, address + size) });
	vec_reserve(&watch->bytes, watch->bytes.count + size);
	memcpy(watch->bytes.items + watch->bytes.count, to, size);
	watch->bytes.count += size;
	return true;
}

struct reader *watch_begin(struct watch *watch, struct reader *source)
{
	watch->reader = *source;
	watch->reader.read = read_watched;
	watch->reader.nearby.size = 0;
	watch->source = source;
	watch->reads.count = watch->bytes.count = watch->spans.count = 0;
	return &watch->reader;
}

void watch_deinit(struct watch *watch)
{
	vec_deinit(&watch->reads);
	vec_deinit(&watch->bytes);
	vec_deinit(&watch->again);
	vec_deinit(&watch->spans);
	vec_deinit(&watch->ranges);
}

bool watch_holds(struct watch *watch, const struct space *space)
{
	scoped_vec word_vec offsets = { 0 };
	size_t pass_bytes = 0;
	vec_each (span, &watch->spans) {
		vec_push(&offsets, pass_bytes - span->start);
		pass_bytes += span->end - span->start;
	}
	watch->ranges.count = 0;
	for (int pass = 0; pass < PASSES; pass++)
		vec_each (span, &watch->spans)
			vec_push(&watch->ranges, remote_range(span->start, span->end - span->start));
	vec_reserve(&watch->again, PASSES * pass_bytes);
	if (space_gather(space, watch->ranges.items, watch->ranges.count, watch->again.items) !=
	    PASSES * pass_bytes)
		return false;
	for (size_t pass = 0; pass < PASSES && offsets.count; pass++) {
		const uint8_t *then = watch->bytes.items, *now = watch->again.items + pass * pass_bytes;
		vec_each (read, &watch->reads) {
			if (memcmp(then, now + (offsets.items[read->span] + read->address), read->size) != 0)
				return false;
			then += read->size;
		}
	}
	return true;
}

uint64_t watch_hash(const struct watch *watch)
{
	return watch->bytes.count ? hash_bytes(watch->bytes.items, watch->bytes.count) : 0;
}
