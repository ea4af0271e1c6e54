#include "heap/estimate.h"

#include "base/text.h"
#include "heap/allocation_table.h"

#include <inttypes.h>
#include <math.h>

void estimate_add(struct estimate *to, const struct estimate *more)
{
	to->processes += more->processes;
	to->live_samples += more->live_samples;
	to->samples += more->samples;
	to->older_bytes += more->older_bytes;
	to->least_interval = MAX(to->least_interval, more->least_interval);
	to->widest_interval = MAX(to->widest_interval, more->widest_interval);
	to->fixed_interval |= more->fixed_interval;
	to->variance += more->variance;
	to->lost_bytes += more->lost_bytes;
	to->exceeded_bytes = fmax(to->exceeded_bytes, more->exceeded_bytes);
	to->target_gone |= more->target_gone;
}

static struct short_text size_text(double bytes)
{
	return quantity_text((int64_t)fmin(bytes, 0x1p62), UNIT_BYTES);
}

/* One leak in 20 of this size gets no sample, since e^-3 is 5%. */
static struct short_text unseen_bytes_text(const struct estimate *estimate)
{
	return size_text(3 * (double)estimate->widest_interval);
}

void estimate_add_notes(const struct estimate *estimate, struct profile *profile)
{
	enum { FEW_SAMPLES = 25 };
	/* Samples say nothing of a leak that got none, so the error allows for one more, at the widest
	 * interval. */
	double error = hypot(sqrt(estimate->variance), (double)estimate->widest_interval);
	if (estimate->processes > 1)
		profile_add_note(
			profile,
			"the %zu processes had %s of anonymous memory before each was hooked, which is not "
			"shown; a page that they share counts for each",
			estimate->processes, size_text((double)estimate->older_bytes).text);
	else
		profile_note_older_memory(profile, estimate->older_bytes);
	scoped_free char *widened = estimate->widest_interval > estimate->least_interval
					    ? text_format(" (up to %s under load)",
							  size_text((double)estimate->widest_interval).text)
					    : text_copy("");
	profile_add_note(profile,
			 "estimated from %" PRId64
			 " samples, one in %s%s; the expected error of the live bytes is %s",
			 estimate->samples, size_text((double)estimate->least_interval).text, widened,
			 size_text(error).text);
	if (!estimate->live_samples)
		profile_add_note(
			profile,
			"no sampled block is live, which shows only that the live blocks come to under %s, "
			"with 95%% confidence; capture for longer, or lower --sample-interval",
			unseen_bytes_text(estimate).text);
	else if (estimate->live_samples < FEW_SAMPLES)
		profile_add_note(profile,
				 "only %zu sampled block%s live, so small blocks may be off by more than "
				 "that; capture for longer, or lower --sample-interval",
				 estimate->live_samples, estimate->live_samples == 1 ? " is" : "s are");
	if (estimate->lost_bytes > 0)
		profile_add_note(profile,
				 "about %s were allocated while pidprof could not keep up, and are not shown",
				 size_text(estimate->lost_bytes).text);
	if (estimate->target_gone)
		profile_add_note(profile, "the target exited or called exec: live is what it had not freed, "
					  "and committed is unknown");
	if (estimate->exceeded_bytes > 0)
		profile_add_note(profile,
				 "live blocks exceed the %s that the process holds: it may free some "
				 "through a pointer saved before the attach",
				 size_text(estimate->exceeded_bytes).text);
}

void estimate_add_warnings(const struct estimate *estimate, struct profile *profile)
{
	if (estimate->widest_interval > estimate->least_interval)
		profile_add_note(
			profile,
			"the sample interval widened from %s to as much as %s, so a leak of up to %s may be "
			"missing; %s",
			size_text((double)estimate->least_interval).text,
			size_text((double)estimate->widest_interval).text, unseen_bytes_text(estimate).text,
			estimate->fixed_interval ? "there was no room for more live samples"
						 : "--fixed-interval holds it, but slows the target");
}
