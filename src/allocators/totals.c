#include "allocators/totals.h"

void heap_totals_end(struct heap_totals *totals, const struct bulk *bulk)
{
	enum { SPARE_LEAST_BYTES = 1 << 20 };
	struct heap_part run = totals->free_run;
	struct allocator_totals *own = &totals->of[run.allocator];
	uint64_t page = bulk->space->page_bytes;
	struct span pages = { round_up(run.span.start, page), run.span.end - run.span.end % page };
	bool is_glibc = run.allocator == ALLOCATOR_GLIBC;
	if (run.is_spare || (is_glibc && span_size(run.span) >= SPARE_LEAST_BYTES))
		own->spare += spans_overlap(&bulk->committed, run.span);
	else if (is_glibc && pages.start < pages.end)
		own->trimmable += spans_overlap(&bulk->committed, pages);
	totals->free_run = (struct heap_part){ 0 };
}

void heap_totals_add(struct heap_totals *totals, const struct bulk *bulk, const struct heap_part *part)
{
	totals->of[part->allocator].by_use[part->use] += spans_overlap(&bulk->committed, part->span);
	if (part->use != PART_FREE)
		return;
	struct heap_part *run = &totals->free_run;
	if (run->span.end == part->span.start && run->allocator == ALLOCATOR_GLIBC &&
	    part->allocator == ALLOCATOR_GLIBC) {
		run->span.end = part->span.end;
		run->is_spare = part->is_spare;
		return;
	}
	heap_totals_end(totals, bulk);
	*run = *part;
}

uint64_t heap_totals_sum(const struct heap_totals *totals, enum part_use use)
{
	uint64_t sum = 0;
	for (int allocator = 0; allocator < ALLOCATOR_COUNT; allocator++)
		sum += totals->of[allocator].by_use[use];
	return sum;
}
