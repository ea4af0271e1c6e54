#include "formats/html_axis.h"

#include "profile/time_axis.h"

#include <inttypes.h>

/* About 4 MB, and few enough for the graph to follow a drag. */
enum { PAGE_SPAN_LIMIT = 250000 };

enum scale_kind { SCALE_BY_WALL, SCALE_BY_CPU, SCALE_UNPLACED };

/* It is a table's key, so it has no padding. */
struct page_scale {
	int64_t kind;
	double factor; /* for a sample with no place in time, its value */
};

static int64_t axis_length_us(const struct profile *profile)
{
	int64_t origin_us = time_axis_origin_us(profile), length_us = profile->facts.duration_ns / NS_IN_US;
	vec_each (span, &profile->axis.spans)
		length_us = MAX(length_us, span_end_us(span) + !span->wall_us - origin_us);
	return length_us;
}

/* One for each column of each sample, to be freed. */
static struct page_scale *list_scales(const struct profile *profile)
{
	size_t columns = (size_t)profile->column_count;
	struct page_scale *all = allocate(profile_sample_count(profile), columns * sizeof *all);
	for (size_t column = 0; column < columns; column++) {
		scoped_free struct span_scale *scales = time_axis_scales(profile, (int)column);
		for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
			struct page_scale *scale = &all[id * columns + column];
			int64_t value = profile_values(profile, id)[column];
			if (scales[id].is_placed)
				*scale =
					(struct page_scale){ scales[id].by_cpu ? SCALE_BY_CPU : SCALE_BY_WALL,
							     scales[id].factor };
			else if (value)
				*scale = (struct page_scale){ SCALE_UNPLACED, (double)value };
		}
	}
	return all;
}

/* Each sample: its row, and which of the scales it has. Returns where each sample went, to be freed. */
static uint32_t *put_samples(const struct view *view, const struct profile *profile,
			     const uint32_t *place_of_row, FILE *out)
{
	size_t columns = (size_t)profile->column_count;
	scoped_free struct page_scale *all = list_scales(profile);
	scoped_free bool *is_needed = allocate(profile_sample_count(profile), sizeof *is_needed);
	vec_each (span, &profile->axis.spans)
		is_needed[span->sample] = true;
	uint32_t *places = allocate(profile_sample_count(profile), sizeof *places), count = 0;
	scoped_table distinct = { 0 };
	fputs("\"samples\":[", out);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		const struct page_scale *own = all + id * columns;
		for (size_t column = 0; column < columns; column++)
			is_needed[id] |= own[column].kind == SCALE_UNPLACED;
		places[id] = is_needed[id] && view->row_of_sample[id] != NO_ID ? count++ : NO_ID;
		if (places[id] != NO_ID)
			fprintf(out, "%s%u,%u", places[id] ? ",\n" : "",
				place_of_row[view->row_of_sample[id]],
				table_intern(&distinct, own, columns * sizeof *own));
	}
	fputs("],\n\"scales\":[", out);
	for (uint32_t id = 0; id < table_count(&distinct); id++) {
		const struct page_scale *own = table_key(&distinct, id);
		for (size_t column = 0; column < columns; column++)
			fprintf(out, "%s%" PRId64 ",%.17g",
				column ? ","
				: id   ? ",\n"
				       : "",
				own[column].kind, own[column].factor);
	}
	fputs("],\n", out);
	return places;
}

/* Each span, by thread and then by time: the gap after the one before, wall time, CPU time, sample. */
static void put_spans(const struct profile *profile, const uint32_t *place_of_sample, FILE *out)
{
	int64_t end_us = time_axis_origin_us(profile);
	const char *separator = "";
	fputs("\"spans\":[", out);
	scoped_axis_threads threads;
	axis_threads_init(&threads, &profile->axis, profile);
	for (uint32_t at = 0; at < threads.first[threads.count]; at++) {
		const struct time_span *span = &profile->axis.spans.items[threads.order[at]];
		if (place_of_sample[span->sample] == NO_ID)
			continue;
		fprintf(out, "%s%" PRId64 ",%u,%u,%u", separator, span->start_us - end_us, span->wall_us,
			span->cpu_us, place_of_sample[span->sample]);
		end_us = span_end_us(span);
		separator = ",\n";
	}
	fputc(']', out);
}

void html_put_axis(const struct view *view, const uint32_t *place_of_row, FILE *out)
{
	const struct profile *saved = view->profile;
	/* It borrows all but its axis. */
	struct profile coarse = *saved;
	coarse.axis = (struct time_axis){ .resolution_us = saved->axis.resolution_us };
	vec_each (span, &saved->axis.spans)
		vec_push(&coarse.axis.spans, *span);
	time_axis_coarsen(&coarse.axis, saved, PAGE_SPAN_LIMIT);
	if (coarse.axis.spans.count && axis_length_us(saved) > 0) {
		fprintf(out,
			"{\"end\":%" PRId64 ",\"tick\":%" PRId64 ",\"resolution\":%" PRId64
			",\"isCoarser\":%d,\n",
			axis_length_us(saved),
			saved->facts.rate_hz > 0 ? US_IN_SECOND / saved->facts.rate_hz : 0,
			coarse.axis.resolution_us, saved->axis.spans.count > PAGE_SPAN_LIMIT);
		scoped_free uint32_t *place_of_sample = put_samples(view, &coarse, place_of_row, out);
		put_spans(&coarse, place_of_sample, out);
		fputc('}', out);
	} else {
		fputs("null", out);
	}
	vec_deinit(&coarse.axis.spans);
}
