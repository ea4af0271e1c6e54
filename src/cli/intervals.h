/* The ends of the intervals that --every asks for. */
#pragma once

#include "base/clock.h"
#include "cli/options/options.h"

struct intervals {
	const struct timing_options *timing;
	int64_t start_ns;
};

static inline struct intervals intervals_start(const struct timing_options *timing)
{
	return (struct intervals){ timing, clock_now() };
}

/* NEVER if the capture ends first, or with it: that would leave a sliver of an interval. */
static inline int64_t intervals_next(const struct intervals *intervals)
{
	int64_t every = intervals->timing->every_ns;
	int64_t offset = every ? ((clock_now() - intervals->start_ns) / every + 1) * every : NEVER;
	return offset >= intervals->timing->duration_ns ? NEVER : intervals->start_ns + offset;
}

/* For a command that takes a profile at the end of each interval, the last included. */
static inline int64_t intervals_next_through_end(const struct intervals *intervals)
{
	struct timing_options timing = *intervals->timing;
	timing.duration_ns += timing.duration_ns != NEVER;
	struct intervals longer = *intervals;
	longer.timing = &timing;
	return intervals_next(&longer);
}
