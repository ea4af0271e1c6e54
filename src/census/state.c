#include "census/state.h"

#include "base/quantity.h"

bool census_may_go_on(struct census *census, const char *stage, double done, size_t bookkeeping,
		      struct error *err)
{
	if (census_memory_is_exhausted(&census->memory))
		return fail(err,
			    "%s does not end, so the target's heap may be corrupt; try again, or try pidprof "
			    "maps",
			    stage);
	if (bookkeeping + census->marks.bytes + census->types.known.arena.total > census->budget)
		return fail(err, "%s needs more than %s of memory; %s", stage,
			    quantity_text((int64_t)census->budget, UNIT_BYTES).text,
			    census->budget < census->options->memory_limit
				    ? "the machine has no more to spare"
				    : "raise --memory-limit");
	const struct census_options *options = census->options;
	return !options->progress || options->progress(options->context, stage, done) ||
	       fail(err, "the census was interrupted");
}
