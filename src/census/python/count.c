#include "census/python/count.h"

#include "allocators/pool.h"
#include "census/python/pools.h"
#include "census/python/roots.h"
#include "census/python/segments.h"

static void add_root(void *counter, struct span span, const char *file)
{
	(void)file;
	vec_push(&((struct counter *)counter)->pending, span);
}

static bool count_all(struct counter *counter, struct error *err)
{
	if (!(counter->reader->layout->free_threaded ? count_segments(counter, err)
						     : count_pools(counter, err)))
		return false;
	visit_native_roots(counter->census, add_root, counter);
	return counter_drain(counter, 1, err);
}

bool count_objects(struct census *census, struct error *err)
{
	struct reader *reader = &census->memory.reader;
	struct counter counter = { .census = census,
				   .reader = reader,
				   .types = &census->types,
				   .pool_size = pool_size_in(reader->layout->version) };
	bool counted = count_all(&counter, err);
	vec_deinit(&counter.pending);
	vec_deinit(&counter.links);
	vec_deinit(&counter.arrays);
	vec_deinit(&counter.segments);
	return counted;
}
