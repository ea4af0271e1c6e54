#include "maps/conclusion.h"

#include "base/quantity.h"

static struct short_text size_text(uint64_t bytes)
{
	return quantity_text((int64_t)bytes, UNIT_BYTES);
}

static char *advise_on_free(enum allocator allocator, const struct allocator_totals *own, const char *of_all)
{
	uint64_t holes = own->by_use[PART_FREE] - own->spare;
	const char *name = allocator_name(allocator);
	if (own->spare > holes)
		return text_format(
			"free memory that was not returned. %s keeps %s %s; %s.", name,
			size_text(own->by_use[PART_FREE]).text, of_all,
			allocator == ALLOCATOR_GLIBC ? "a call of malloc_trim(0) would give most of it back"
			: allocator == ALLOCATOR_MIMALLOC
				? "it gives that back only as it is used, unless MIMALLOC_PURGE_DELAY is 0"
				: "it gives that back only as it is used, unless MALLOC_CONF has "
				  "background_thread:true");
	scoped_free char *remedy =
		own->trimmable + own->spare > holes / 10
			? text_format("a call of malloc_trim(0) would give back %s",
				      size_text(own->trimmable + own->spare).text)
			: text_copy("only a lower peak, or fewer blocks that outlive it, would shrink that");
	return text_format("fragmentation. %s %s is free in %s, between blocks that are in use; %s.",
			   size_text(own->by_use[PART_FREE]).text, of_all, name, remedy);
}

char *conclusion_of(const struct heap_totals *totals, uint64_t outside, uint64_t shared, bool has_python,
		    bool has_unknown)
{
	uint64_t used = heap_totals_sum(totals, PART_IN_USE), unused = heap_totals_sum(totals, PART_FREE),
		 unread = heap_totals_sum(totals, PART_UNREAD);
	uint64_t all = used + unused + unread + outside + heap_totals_sum(totals, PART_OVERHEAD);
	scoped_free char *of_all = text_format("of the %s of anonymous memory", size_text(all).text);
	if (shared > all)
		return text_format("shared memory. %s is shared, against %s of anonymous memory; the "
				   "program's own settings, such as a buffer pool's size, decide that.",
				   size_text(shared).text, size_text(all).text);
	if (unread > MAX(outside, MAX(used, unused)))
		return text_format("unknown. %s %s could not be walked; try again, or try a core file.",
				   size_text(unread).text, of_all);
	if (outside > MAX(used, unused))
		return text_format("%s %s is in %s; pidprof heap shows which code maps more.",
				   size_text(outside).text, of_all,
				   has_unknown ? "an allocator that pidprof cannot walk, or the program's "
						 "own variables or mappings"
					       : "the program's own variables or mappings");
	if (used >= unused)
		return text_format(
			"live data. %s %s is in use; pidprof objects --retained shows who holds it%s.",
			size_text(used).text, of_all, has_python ? "" : ", and --unreachable what is leaked");
	enum allocator most = 0;
	for (enum allocator each = 0; each < ALLOCATOR_COUNT; each++)
		most = totals->of[each].by_use[PART_FREE] > totals->of[most].by_use[PART_FREE] ? each : most;
	return advise_on_free(most, &totals->of[most], of_all);
}
