#include "census/python/state.h"

bool census_may_go_on(struct census *census, const char *stage, double done, size_t bookkeeping,
		      struct error *err)
{
	if (census_memory_is_exhausted(&census->memory))
		return fail(err,
			    "%s does not end, so the target's heap may be corrupt; try again, or try pidprof "
			    "maps",
			    stage);
	size_t own = census->marks.bytes + census->types.known.arena.total +
		     census->greenlets.stacks.arena.total + census->greenlets.bytes;
	return census_job_may_go_on(census->job, stage, done, MIN(bookkeeping, SIZE_MAX - own) + own, err);
}

bool census_measure(struct census *census, const struct python_type *type, uint64_t object, uint64_t room,
		    struct extent *extent)
{
	bool fits = extent_of(&census->types, type, object, room, extent),
	     is_possible = extent->bytes <= census->memory.mapped_bytes;
	/* Outside a block, it is likelier that there is no object at all. */
	census->impossible_count += room && extent->own <= room && !is_possible;
	return fits && is_possible;
}
