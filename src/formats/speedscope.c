/* speedscope's own format: a sampled profile for each thread. */
#include "formats/format.h"
#include "formats/json.h"
#include "profile/time_axis.h"

#include <inttypes.h>
#include <math.h>

struct step {
	uint32_t row;
	int64_t weight;
};

struct thread_steps {
	VEC(struct step) steps;
	double total; /* each weight is rounded from this, so that they add up */
};

static void add_step(struct thread_steps *threads, const struct view *view, uint32_t row, double weight)
{
	struct thread_steps *thread = row == NO_ID ? NULL : &threads[view_row(view, row).thread];
	if (!thread)
		return;
	int64_t whole = llround(thread->total + weight) - llround(thread->total);
	thread->total += weight;
	if (thread->steps.count && vec_last(&thread->steps).row == row)
		vec_last(&thread->steps).weight += whole;
	else if (whole)
		vec_push(&thread->steps, (struct step){ row, whole });
}

/* In the order of time; what has no place in it comes last. One for each of the view's threads, to be freed.
 */
static struct thread_steps *list_steps(const struct view *view)
{
	const struct profile *profile = view->profile;
	struct thread_steps *steps = allocate(view->threads.count, sizeof *steps);
	scoped_free struct span_scale *scales = time_axis_scales(profile, view->by);
	scoped_axis_threads threads;
	axis_threads_init(&threads, &profile->axis, profile);
	for (size_t i = 0; i < profile->axis.spans.count; i++) {
		const struct time_span *span = &profile->axis.spans.items[threads.order[i]];
		add_step(steps, view, view->row_of_sample[span->sample], span_value(span, scales));
	}
	scoped_free int64_t *unplaced = allocate(view_row_count(view), sizeof *unplaced);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++)
		if (!scales[id].is_placed && view->row_of_sample[id] != NO_ID)
			unplaced[view->row_of_sample[id]] += profile_values(profile, id)[view->by];
	for (uint32_t row = 0; row < view_row_count(view); row++)
		if (unplaced[row])
			vec_push(&steps[view_row(view, row).thread].steps,
				 (struct step){ row, unplaced[row] });
	return steps;
}

static void put_frames(const struct view *view, FILE *out)
{
	vec_each (node, &view->nodes) {
		fprintf(out, "%s{\"name\":", node == view->nodes.items ? "" : ",\n");
		json_put_text(out, node->name);
		if (*node->file) {
			fputs(",\"file\":", out);
			json_put_text(out, node->file);
			fprintf(out, ",\"line\":%u", node_line(node));
		}
		fputc('}', out);
	}
}

static void put_profile(const struct view *view, const char *name, const struct thread_steps *thread,
			FILE *out)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "none", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"
	};
	int64_t total = 0;
	fputs("{\"type\":\"sampled\",\"name\":", out);
	json_put_text(out, name);
	fprintf(out, ",\"unit\":\"%s\",\"samples\":[", units[profile_unit(view->profile, view->by)]);
	vec_each (step, &thread->steps) {
		struct row row = view_row(view, step->row);
		for (size_t i = 0; i < row.nodes.count; i++)
			fprintf(out, "%s%u",
				i                             ? ","
				: step == thread->steps.items ? "["
							      : ",\n[",
				row.nodes.items[i]);
		fputc(']', out);
	}
	fputs("],\"weights\":[", out);
	vec_each (step, &thread->steps) {
		total += step->weight;
		fprintf(out, "%s%" PRId64, step == thread->steps.items ? "" : ",", step->weight);
	}
	fprintf(out, "],\"startValue\":0,\"endValue\":%" PRId64 "}", total);
}

bool write_speedscope(const struct report *report, FILE *out, struct error *err)
{
	(void)err;
	const struct view *view = report->view;
	scoped_free struct thread_steps *steps = list_steps(view);
	fputs("{\"$schema\":\"https://www.speedscope.app/"
	      "file-format-schema.json\",\"exporter\":\"pidprof\",\"name\":",
	      out);
	json_put_text(out, profile_text(view->profile, view->profile->command));
	fputs(",\n\"shared\":{\"frames\":[", out);
	put_frames(view, out);
	fputs("]},\n\"profiles\":[", out);
	size_t written = 0, heaviest = 0;
	int64_t most = 0;
	for (size_t i = 0; i < view->threads.count; i++) {
		const struct view_thread *thread = &view->threads.items[i];
		if (!steps[i].steps.count)
			continue;
		if (thread->values[view->by] > most) {
			most = thread->values[view->by];
			heaviest = written;
		}
		fputs(written++ ? ",\n" : "", out);
		scoped_free char *name = view_thread_title(thread);
		put_profile(view, name, &steps[i], out);
		vec_deinit(&steps[i].steps);
	}
	if (!written)
		put_profile(view, "no samples", &(struct thread_steps){ 0 }, out);
	fprintf(out, "],\n\"activeProfileIndex\":%zu}\n", heaviest);
	return true;
}
