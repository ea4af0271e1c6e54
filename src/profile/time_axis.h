/* Adding to a profile's time axis within bounded memory, and reading it thread by thread. */
#pragma once

#include "profile/profile.h"

enum { TIME_SPAN_LIMIT = 1 << 20, US_IN_SECOND = 1000000, NS_IN_US = 1000 };

/* A longer one must be added in parts. */
#define SPAN_LIMIT_US (UINT32_C(1) << 31)

/* Past the limit the axis becomes coarser: of a thread's short spans in each slot, one is drawn to stand for
 * all. */
void time_axis_add(struct profile *profile, struct time_span span);

/* Makes `axis`, whose spans are of that profile's samples, coarse enough to have at most `limit` spans. */
void time_axis_coarsen(struct time_axis *axis, const struct profile *profile, size_t limit);

static inline int64_t span_end_us(const struct time_span *span)
{
	return span->start_us + span->wall_us;
}

/* What --from and every format count from. */
static inline int64_t time_axis_origin_us(const struct profile *profile)
{
	return profile->facts.start_ns / NS_IN_US;
}

/* Short-lived threads that are pooled under one name count as one, and so its spans may overlap. */
struct axis_threads {
	uint32_t *of_sample;
	uint32_t count;
	uint32_t *first; /* by thread, and one more: where its spans begin in `order` */
	uint32_t *order; /* the spans' indexes, by thread and then by time */
};

void axis_threads_init(struct axis_threads *threads, const struct time_axis *axis,
		       const struct profile *profile);
void axis_threads_deinit(struct axis_threads *threads);
#define scoped_axis_threads scoped(axis_threads_deinit) struct axis_threads

/* How one column's values are shared among the spans, so that they add up to each thread's total. */
struct span_scale {
	double factor; /* 0 if the sample has no place in time */
	bool by_cpu;
	bool is_placed; /* its own spans, or on a coarse axis those of others, stand for it */
};

/* One for each sample, to be freed. */
struct span_scale *time_axis_scales(const struct profile *profile, int column);

static inline double span_value(const struct time_span *span, const struct span_scale *scales)
{
	return scales[span->sample].factor * (scales[span->sample].by_cpu ? span->cpu_us : span->wall_us);
}
