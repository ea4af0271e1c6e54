#include "profile/time_axis.h"

#include "base/random.h"
#include "profile/columns.h"

static uint32_t number_threads(const struct profile *profile, uint32_t *of_sample)
{
	scoped_table threads = { 0 };
	scoped_free uint32_t *of_labels = allocate(table_count(&profile->label_sets), sizeof *of_labels);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		uint32_t labels = profile_sample(profile, id)->labels;
		if (!of_labels[labels]) {
			int64_t key[] = { profile_label_number(profile, labels, LABEL_PID),
					  profile_label_number(profile, labels, LABEL_TID), 0 };
			key[2] = key[1] ? 0 : (intptr_t)profile_label_text(profile, labels, LABEL_THREAD);
			of_labels[labels] = table_intern(&threads, key, sizeof key) + 1;
		}
		of_sample[id] = of_labels[labels] - 1;
	}
	return table_count(&threads);
}

static int compare_starts(const void *left, const void *right, void *spans)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = COMPARE(((const struct time_span *)spans)[a].start_us,
			    ((const struct time_span *)spans)[b].start_us);
	return order ? order : COMPARE(a, b);
}

void axis_threads_init(struct axis_threads *threads, const struct time_axis *axis,
		       const struct profile *profile)
{
	threads->of_sample = allocate(profile_sample_count(profile), sizeof *threads->of_sample);
	threads->count = number_threads(profile, threads->of_sample);
	uint32_t *first = threads->first = allocate(threads->count + 2, sizeof *first);
	threads->order = allocate(axis->spans.count, sizeof *threads->order);
	vec_each (span, &axis->spans)
		first[threads->of_sample[span->sample] + 2]++;
	for (uint32_t thread = 0; thread < threads->count; thread++)
		first[thread + 2] += first[thread + 1];
	vec_each (span, &axis->spans)
		threads->order[first[threads->of_sample[span->sample] + 1]++] =
			(uint32_t)(span - axis->spans.items);
	for (uint32_t thread = 0; thread < threads->count; thread++)
		qsort_r(threads->order + first[thread], first[thread + 1] - first[thread],
			sizeof *threads->order, compare_starts, axis->spans.items);
}

void axis_threads_deinit(struct axis_threads *threads)
{
	free(threads->of_sample);
	free(threads->first);
	free(threads->order);
}

/* The short spans of one thread in one slot. Each is drawn by its weight, so sums stay right on average. */
struct blend {
	struct time_span wall, cpu;
	uint32_t a_wait; /* the sample of one, or NO_ID */
	bool has_several_waits;
};

struct coarsener {
	struct time_axis *coarse;
	size_t thread_start, last_wall; /* indexes in it; the second is valid if not below the first */
	struct blend blend;
	uint64_t random;
};

static bool has_room(const struct time_span *span, const struct time_span *more)
{
	return (uint64_t)span->wall_us + more->wall_us <= SPAN_LIMIT_US &&
	       (uint64_t)span->cpu_us + more->cpu_us <= SPAN_LIMIT_US;
}

static void put(struct coarsener *coarsener, struct time_span span)
{
	__auto_type spans = &coarsener->coarse->spans;
	struct time_span *last =
		coarsener->last_wall >= coarsener->thread_start && coarsener->last_wall < spans->count
			? &spans->items[coarsener->last_wall]
			: NULL;
	if (last && span.wall_us && last->sample == span.sample && last->flags == span.flags &&
	    span_end_us(last) == span.start_us && has_room(last, &span)) {
		last->wall_us += span.wall_us;
		last->cpu_us += span.cpu_us;
	} else if (span.wall_us || span.cpu_us) {
		coarsener->last_wall = span.wall_us ? spans->count : coarsener->last_wall;
		vec_push(spans, span);
	}
}

static void end_blend(struct coarsener *coarsener)
{
	struct blend *blend = &coarsener->blend;
	if (blend->has_several_waits || (blend->a_wait != NO_ID && blend->a_wait != blend->wall.sample))
		blend->wall.flags |= SPAN_IS_BLENDED;
	if (blend->wall.wall_us && blend->cpu.sample == blend->wall.sample) {
		blend->wall.cpu_us = blend->cpu.cpu_us;
		blend->cpu.cpu_us = 0;
	}
	put(coarsener, blend->wall);
	put(coarsener, blend->cpu);
	*blend = (struct blend){ .a_wait = NO_ID };
}

static void add_to_blend(struct coarsener *coarsener, const struct time_span *span)
{
	struct blend *blend = &coarsener->blend;
	if (!blend->wall.wall_us)
		blend->wall.start_us = span->start_us;
	blend->wall.wall_us += span->wall_us;
	blend->cpu.cpu_us += span->cpu_us;
	blend->wall.flags |= span->flags & ~(uint32_t)SPAN_IS_WAIT;
	if (span->wall_us && random_below(&coarsener->random, MAX(blend->wall.wall_us, 1)) < span->wall_us) {
		blend->wall.sample = span->sample;
		blend->wall.flags = (blend->wall.flags & ~(uint32_t)SPAN_IS_WAIT) | span->flags;
	}
	if (span->cpu_us && random_below(&coarsener->random, MAX(blend->cpu.cpu_us, 1)) < span->cpu_us) {
		blend->cpu.sample = span->sample;
		blend->cpu.start_us = span->start_us;
	}
	if (span->flags & SPAN_IS_WAIT) {
		blend->has_several_waits |= blend->a_wait != NO_ID && blend->a_wait != span->sample;
		blend->a_wait = span->sample;
	}
}

static void coarsen_to(struct time_axis *axis, const struct profile *profile, int64_t resolution_us)
{
	scoped_axis_threads threads;
	axis_threads_init(&threads, axis, profile);
	struct time_axis coarse = { .resolution_us = resolution_us, .limit = axis->limit };
	struct coarsener coarsener = { &coarse, .blend.a_wait = NO_ID,
				       .random = (uint64_t)resolution_us + axis->spans.count };
	for (uint32_t thread = 0; thread < threads.count; thread++) {
		coarsener.thread_start = coarse.spans.count;
		coarsener.last_wall = SIZE_MAX;
		int64_t slot = 0;
		for (uint32_t i = threads.first[thread]; i < threads.first[thread + 1]; i++) {
			const struct time_span *span = &axis->spans.items[threads.order[i]];
			bool is_long = span->wall_us >= resolution_us;
			if (is_long || span->start_us / resolution_us != slot ||
			    !has_room(&coarsener.blend.wall, span) || !has_room(&coarsener.blend.cpu, span))
				end_blend(&coarsener);
			slot = span->start_us / resolution_us;
			if (is_long)
				put(&coarsener, *span);
			else
				add_to_blend(&coarsener, span);
		}
		end_blend(&coarsener);
	}
	vec_deinit(&axis->spans);
	*axis = coarse;
}

void time_axis_coarsen(struct time_axis *axis, const struct profile *profile, size_t limit)
{
	enum { FINEST_US = 5000 };
	/* The present resolution may do, since what has been added since is finer. */
	for (int64_t resolution_us = MAX(axis->resolution_us, FINEST_US); axis->spans.count > limit;
	     resolution_us *= 2) {
		coarsen_to(axis, profile, resolution_us);
		/* There are more threads than spans are allowed. */
		if (resolution_us > SPAN_LIMIT_US && axis->spans.count > limit)
			vec_deinit(&axis->spans);
	}
}

void time_axis_add(struct profile *profile, struct time_span span)
{
	struct time_axis *axis = &profile->axis;
	size_t limit = axis->limit ? axis->limit : TIME_SPAN_LIMIT;
	if (axis->spans.count >= limit)
		time_axis_coarsen(axis, profile, limit / 4 * 3);
	vec_push(&axis->spans, span);
}

struct span_scale *time_axis_scales(const struct profile *profile, int column)
{
	uint32_t count = profile_sample_count(profile);
	scoped_free struct weights {
		double wall, cpu;
	} *weights = allocate(count, sizeof *weights);
	vec_each (span, &profile->axis.spans) {
		weights[span->sample].wall += span->wall_us;
		weights[span->sample].cpu += span->cpu_us;
	}
	/* A sample is scaled by itself. On a coarse axis most have lost their spans, so a thread's go
	 * together. */
	scoped_free uint32_t *groups = allocate(count, sizeof *groups);
	number_threads(profile, groups);
	scoped_free struct sums {
		double value, weight;
	} *sums = allocate(2 * (size_t)count, sizeof *sums);
	struct span_scale *scales = allocate(count, sizeof *scales);
	bool is_cpu = column == profile_find_column(profile, COLUMN_CPU),
	     is_coarse = profile->axis.resolution_us;
	for (uint32_t id = 0; id < count; id++) {
		bool is_only_marker = profile_stack(profile, profile_sample(profile, id)->stack).count <= 1;
		groups[id] = is_coarse && !is_only_marker ? count + groups[id] : id;
		scales[id].by_cpu = groups[id] != id ? is_cpu
				    : is_cpu         ? weights[id].cpu > 0
						     : weights[id].wall == 0;
		sums[groups[id]].value += (double)profile_values(profile, id)[column];
		if (profile_values(profile, id)[column])
			sums[groups[id]].weight += scales[id].by_cpu ? weights[id].cpu : weights[id].wall;
	}
	for (uint32_t id = 0; id < count; id++) {
		struct sums group = sums[groups[id]];
		scales[id].is_placed = group.weight > 0;
		scales[id].factor = group.weight > 0 && profile_values(profile, id)[column]
					    ? group.value / group.weight
					    : 0;
	}
	return scales;
}
