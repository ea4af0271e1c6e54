#include "profile/slice.h"

#include "profile/columns.h"
#include "profile/merge.h"
#include "profile/time_axis.h"

#include <math.h>

enum { GAP_LEAST_US = 50000 };

struct window {
	int64_t from_us, to_us;
	double share; /* of the capture */
};

static struct short_text time_text(int64_t us)
{
	return quantity_text(us * NS_IN_US, UNIT_NANOSECONDS);
}

/* All zeros if it lies outside. */
static struct time_span clip(struct time_span span, struct window window)
{
	int64_t start_us = MAX(span.start_us, window.from_us), end_us = MIN(span_end_us(&span), window.to_us);
	if (span.wall_us ? start_us >= end_us
			 : span.start_us < window.from_us || span.start_us >= window.to_us)
		return (struct time_span){ 0 };
	if (span.wall_us) {
		span.cpu_us =
			(uint32_t)((uint64_t)span.cpu_us * (uint64_t)(end_us - start_us) / span.wall_us);
		span.wall_us = (uint32_t)(end_us - start_us);
	}
	span.start_us = start_us;
	return span;
}

/*
 * Scaled stack by stack, a thread could get more wall time than the window has. By sample: the factor that
 * gives its thread just the share of its wall time that its spans have there. To be freed.
 */
static double *fit_to_window(const struct profile *profile, struct window window)
{
	scoped_axis_threads threads;
	axis_threads_init(&threads, &profile->axis, profile);
	int wall = profile_find_column(profile, COLUMN_WALL);
	scoped_free double *factors = allocate(threads.count, sizeof *factors);
	scoped_free struct span_scale *scales = time_axis_scales(profile, MAX(wall, 0));
	for (uint32_t thread = 0; thread < threads.count; thread++) {
		double all = 0, inside = 0, all_us = 0, inside_us = 0;
		int64_t end_us = 0;
		for (uint32_t i = threads.first[thread]; i < threads.first[thread + 1]; i++) {
			const struct time_span *span = &profile->axis.spans.items[threads.order[i]];
			struct time_span part = clip(*span, window);
			all += span_value(span, scales);
			inside += span_value(&part, scales);
			/* A brief gap is a burst whose stack is not known. A long one is no part of the
			 * capture. */
			int64_t gap_us = span->start_us - end_us;
			struct time_span gap = { end_us, .wall_us = gap_us > 0 && gap_us < US_IN_SECOND
									    ? (uint32_t)gap_us
									    : 0 };
			all_us += span->wall_us + gap.wall_us;
			inside_us += part.wall_us + clip(gap, window).wall_us;
			end_us = MAX(end_us, span_end_us(span));
		}
		factors[thread] = inside > 0 && inside_us > 0 ? all * inside_us / all_us / inside : 1;
	}
	double *fits = allocate(profile_sample_count(profile), sizeof *fits);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++)
		fits[id] = factors[threads.of_sample[id]];
	return fits;
}

/* Fills in each sample's value in the window. Returns the share of those that has no place in time. `fits` is
 * by sample. */
static double slice_column(const struct profile *profile, struct window window, int column,
			   const double *fits, int64_t *values)
{
	uint32_t count = profile_sample_count(profile);
	scoped_free struct span_scale *scales = time_axis_scales(profile, column);
	bool is_cpu = column == profile_find_column(profile, COLUMN_CPU);
	scoped_free double *sums = allocate(count, sizeof *sums);
	vec_each (span, &profile->axis.spans) {
		struct time_span part = clip(*span, window);
		sums[part.sample] += span_value(&part, scales) * (is_cpu ? 1 : fits[part.sample]);
	}
	double total = 0, unplaced = 0, room = (double)VALUE_SUM_LIMIT / 2;
	for (uint32_t id = 0; id < count; id++) {
		if (!scales[id].is_placed)
			unplaced += sums[id] = window.share * (double)profile_values(profile, id)[column];
		/* A forged axis can scale a value without bound. */
		sums[id] = copysign(fmin(fabs(sums[id]), room), sums[id]);
		room -= fabs(sums[id]);
		/* Rounded from the running total, so that small counts are not all lost. */
		values[(size_t)id * COLUMN_LIMIT + (size_t)column] =
			llround(total + sums[id]) - llround(total);
		total += sums[id];
	}
	return total > 0 ? unplaced / total : 0;
}

static void keep_window(struct profile *profile, struct window window, const int64_t *values)
{
	scoped_table old = profile->samples;
	profile->samples = (struct table){ .value_size = old.value_size };
	scoped_free uint32_t *ids = allocate(table_count(&old), sizeof *ids);
	for (uint32_t id = 0; id < table_count(&old); id++) {
		const int64_t *own = values + (size_t)id * COLUMN_LIMIT;
		bool is_empty = memcmp(own, (int64_t[COLUMN_LIMIT]){ 0 }, COLUMN_LIMIT * sizeof *own) == 0;
		ids[id] = is_empty ? NO_ID
				   : profile_add_sample(profile, *(const struct sample *)table_key(&old, id),
							own);
	}
	size_t kept = 0;
	vec_each (span, &profile->axis.spans) {
		struct time_span part = clip(*span, window);
		part.sample = ids[part.sample];
		if ((part.wall_us || part.cpu_us) && part.sample != NO_ID)
			profile->axis.spans.items[kept++] = part;
	}
	profile->axis.spans.count = kept;
}

/* Of the time in which any thread was sampled, the share that lies in the window. */
static double sampled_share(const struct time_axis *axis, struct window window)
{
	scoped_vec VEC(struct time_span) spans = { 0 };
	vec_each (span, &axis->spans)
		vec_push(&spans, *span);
	vec_sort(&spans, compare_leading_words);
	int64_t all_us = 0, inside_us = 0, end_us = 0;
	vec_each (span, &spans) {
		int64_t start_us = MAX(span->start_us, end_us);
		end_us = MAX(end_us, span_end_us(span));
		all_us += end_us - start_us;
		inside_us += MAX(MIN(end_us, window.to_us) - MAX(start_us, window.from_us), 0);
	}
	return all_us ? (double)inside_us / (double)all_us : window.share;
}

bool profile_slice(struct profile *profile, struct time_range range, struct error *err)
{
	if (!profile->axis.spans.count)
		return fail(
			err,
			"the profile does not say when its samples were taken; --from and --to need one that "
			"pidprof record saved, and that is no difference");
	int64_t origin_us = time_axis_origin_us(profile),
		end_us = origin_us + profile->facts.duration_ns / NS_IN_US;
	vec_each (span, &profile->axis.spans)
		end_us = MAX(end_us, span_end_us(span) + !span->wall_us);
	struct window window = { origin_us + range.from_ns / NS_IN_US,
				 .to_us = MIN(origin_us + range.to_ns / NS_IN_US, end_us) };
	if (window.from_us >= window.to_us)
		return fail(err, "the capture ends after %s; give an earlier --from",
			    time_text(end_us - origin_us).text);
	if (window.from_us == origin_us && window.to_us == end_us)
		return true;
	window.share = (double)(window.to_us - window.from_us) / (double)(end_us - origin_us);
	int64_t duration_us = profile->facts.duration_ns / NS_IN_US,
		length_us = window.to_us - window.from_us;
	/* Ctrl-Z leaves a gap, as does a merge of captures that lay apart. It is no part of a duration. */
	if (duration_us && end_us - origin_us > duration_us + GAP_LEAST_US) {
		window.share = sampled_share(&profile->axis, window);
		length_us = MIN(length_us, llround(window.share * (double)duration_us));
	}
	scoped_free int64_t *values = allocate(profile_sample_count(profile), COLUMN_LIMIT * sizeof *values);
	scoped_free double *fits = fit_to_window(profile, window);
	double unplaced = 0;
	for (int column = 0; column < profile->column_count; column++) {
		double share = slice_column(profile, window, column, fits, values);
		unplaced = MAX(unplaced, share);
	}
	keep_window(profile, window, values);
	profile_add_note(profile, "this is the part from %s to %s of a capture of %s",
			 time_text(window.from_us - origin_us).text, time_text(window.to_us - origin_us).text,
			 time_text(end_us - origin_us).text);
	if (profile->axis.resolution_us)
		profile_add_note(profile,
				 "the capture kept one stack of each thread for each %s, so the part rests "
				 "on fewer samples",
				 time_text(profile->axis.resolution_us).text);
	if (unplaced > 0.01)
		profile_add_note(
			profile,
			"up to %.0f%% of a column has no place in time, as with tasks and [system time]; "
			"that is an even share of the whole capture's",
			100 * unplaced);
	/* The other facts are of the whole capture. */
	profile->facts = (struct capture_facts){ window.from_us * NS_IN_US, length_us * NS_IN_US,
						 .rate_hz = profile->facts.rate_hz,
						 .longest_round_ns = profile->facts.longest_round_ns };
	profile->engine = NO_TEXT;
	return true;
}
