#include "sampler/counting/track.h"

#include "profile/time_axis.h"
#include "runtimes/python/threads.h"

/* A long system call's CPU time is spread over it in such steps. */
#define SPREAD_STEP_NS (10 * MILLISECOND)

void track_add_sample(struct track *track, const struct timed_sample *sample)
{
	struct track_span span = { sample->from.ns, sample->to.ns, sample->observation, sample->flags },
			  *last = track->spans.count ? &vec_last(&track->spans) : NULL;
	if (last && last->end_ns == span.start_ns && last->flags == span.flags &&
	    memcmp(&last->observation, &span.observation, sizeof span.observation) == 0)
		last->end_ns = span.end_ns;
	else if (span.start_ns < span.end_ns)
		vec_push(&track->spans, span);
}

void track_add_cpu_sample(struct track *track, const struct cpu_sample *sample)
{
	struct observation observation = { sample->stack, NO_SYSCALL, STATE_RUNNING, sample->gil };
	int64_t steps = 1 + sample->span_ns / SPREAD_STEP_NS;
	for (int64_t step = 0; step < steps; step++)
		vec_push(&track->points,
			 (struct track_point){ sample->ns + step * SPREAD_STEP_NS,
					       (sample->weight_ns + sample->measured_ns) / steps, observation,
					       sample->at_wait });
}

void track_scale_waits(struct track *track, double factor)
{
	vec_each (point, &track->points)
		if (point->at_wait)
			point->weight_ns = (int64_t)((double)point->weight_ns * factor);
}

void tracks_move(track_vec *to, track_vec *from)
{
	vec_each (track, from)
		vec_push(to, *track);
	vec_deinit(from);
}

void tracks_deinit(track_vec *tracks)
{
	vec_each (track, tracks) {
		vec_deinit(&track->spans);
		vec_deinit(&track->points);
	}
	vec_deinit(tracks);
}

struct placer {
	const struct track *track;
	const struct track_target *target;
	size_t next_point; /* the first that is not on the axis yet */
};

static int64_t microseconds(const struct placer *placer, int64_t ns)
{
	return (ns + placer->target->clock_offset_ns) / NS_IN_US;
}

static uint32_t sample_of(const struct placer *placer, struct observation observation)
{
	return placer->target->find_sample(placer->target, placer->track->identity, observation);
}

/* One of `within`'s own sample becomes its CPU time, and any other a span of no length. */
static void place_point(struct placer *placer, struct track_point point, struct time_span *within)
{
	struct time_span span = { microseconds(placer, point.ns),
				  .cpu_us = (uint32_t)MIN(MAX(point.weight_ns / NS_IN_US, 1), SPAN_LIMIT_US),
				  .sample = sample_of(placer, point.observation) };
	if (within && span.sample == within->sample && span.cpu_us <= SPAN_LIMIT_US - within->cpu_us)
		within->cpu_us += span.cpu_us;
	else if (span.sample != NO_ID)
		time_axis_add(placer->target->profile, span);
}

static void place_points(struct placer *placer, int64_t end_ns, struct time_span *within)
{
	const struct track *track = placer->track;
	for (;
	     placer->next_point < track->points.count && track->points.items[placer->next_point].ns < end_ns;
	     placer->next_point++) {
		struct track_point point = track->points.items[placer->next_point];
		place_point(placer, point, within);
		point.observation = track->switches;
		point.weight_ns = track->switches_ns / (int64_t)track->points.count;
		if (point.weight_ns)
			place_point(placer, point, within);
	}
}

static void place_span(struct placer *placer, struct track_span from)
{
	uint32_t sample = sample_of(placer, from.observation);
	uint32_t flags = from.observation.state > STATE_QUEUED ? SPAN_IS_WAIT | (from.flags & SPAN_IS_SPARSE)
							       : from.flags;
	place_points(placer, from.start_ns, NULL);
	for (int64_t end_ns; sample != NO_ID && from.start_ns < from.end_ns; from.start_ns = end_ns) {
		end_ns = MIN(from.end_ns, from.start_ns + (int64_t)SPAN_LIMIT_US * NS_IN_US);
		struct time_span span = { microseconds(placer, from.start_ns), .sample = sample,
					  .flags = flags };
		span.wall_us = (uint32_t)(microseconds(placer, end_ns) - span.start_us);
		place_points(placer, end_ns, &span);
		if (span.wall_us)
			time_axis_add(placer->target->profile, span);
	}
}

/* Each instant goes to the last of the burst's points before it, or else to its first. */
static void place_stand_in(struct placer *placer, struct track_span span, size_t first, size_t end)
{
	const struct track_point *points = placer->track->points.items;
	size_t at = first < end ? first + count_at_most(points + first + 1, end - first - 1, sizeof *points,
							(uint64_t)span.start_ns)
				: end;
	for (int64_t end_ns = span.end_ns; at < end && span.start_ns < end_ns;
	     at++, span.start_ns = span.end_ns) {
		span.end_ns = at + 1 < end ? MIN(end_ns, points[at + 1].ns) : end_ns;
		span.observation.stack = points[at].observation.stack;
		span.observation.gil = points[at].observation.gil;
		place_span(placer, span);
	}
}

static size_t points_before(const struct track *track, int64_t ns)
{
	return count_at_most(track->points.items, track->points.count, sizeof *track->points.items,
			     (uint64_t)ns - 1);
}

/* The end of the spans from `first` on in which the thread was runnable without a break. */
static size_t end_of_burst(const struct track *track, size_t first)
{
	const struct track_span *spans = track->spans.items;
	size_t end = first + 1;
	while (end < track->spans.count && spans[first].observation.state <= STATE_QUEUED &&
	       spans[end].observation.state <= STATE_QUEUED && spans[end].start_ns == spans[end - 1].end_ns)
		end++;
	return end;
}

void track_add_to_axis(struct track *track, const struct track_target *target)
{
	vec_sort(&track->points, compare_leading_words);
	struct placer placer = { .track = track, .target = target };
	struct observation last_wait = { .stack = NO_ID };
	for (size_t first = 0, end; first < track->spans.count; first = end) {
		end = end_of_burst(track, first);
		size_t first_point = points_before(track, track->spans.items[first].start_ns),
		       end_point = points_before(track, track->spans.items[end - 1].end_ns);
		for (size_t i = first; i < end; i++) {
			struct track_span span = track->spans.items[i];
			last_wait = span.observation.state > STATE_QUEUED ? span.observation : last_wait;
			if (span.observation.stack == STACK_OF_CPU_SAMPLES) {
				place_stand_in(&placer, span, first_point, end_point);
				continue;
			}
			if (span.observation.stack == STACK_OF_WAITS)
				span.observation =
					(struct observation){ last_wait.stack, NO_SYSCALL, STATE_QUEUED,
							      gil_when_runnable(last_wait.gil) };
			place_span(&placer, span);
		}
	}
	place_points(&placer, NEVER, NULL);
}
