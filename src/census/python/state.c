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
