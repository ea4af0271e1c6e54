#include "allocators/walk.h"

const char *allocator_name(enum allocator allocator)
{
	static const char *const names[ALLOCATOR_COUNT] = { "malloc", "jemalloc", "pymalloc", "mimalloc" };
	return names[allocator];
}

void heap_walk_deinit(struct heap_walk *walk)
{
	vec_deinit(&walk->claimed);
}

bool heap_walk_step(struct heap_walk *walk)
{
	enum { STEPS_BETWEEN_CHECKS = 4096 };
	if (!walk->cancelled && ++walk->steps % STEPS_BETWEEN_CHECKS == 0)
		walk->cancelled = !walk->visitor->may_go_on(
			walk->visitor, (double)walk->bytes_done / (double)MAX(walk->bytes_in_all, 1));
	return !walk->cancelled;
}

void heap_walk_add(struct heap_walk *walk, const struct heap_part *part)
{
	if (part->span.start >= part->span.end || !heap_walk_step(walk))
		return;
	walk->found[part->allocator] = true;
	walk->bytes_done += span_size(part->span);
	spans_append(&walk->claimed, part->span);
	walk->visitor->visit(walk->visitor, part);
}

void heap_walk_add_record(struct heap_walk *walk, struct allocator_record record)
{
	if (walk->visitor->records)
		vec_push(walk->visitor->records, record);
}

void heap_walk_list_unclaimed(struct heap_walk *walk, span_vec *parts)
{
	spans_normalize(&walk->claimed);
	vec_each (span, &walk->bulk->committed)
		if (mapping_can_be_heap(vec_find_range(&walk->bulk->maps.mappings, span->start)))
			spans_complement(&walk->claimed, *span, parts);
}
