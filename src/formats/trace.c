/* Chrome's trace events, for Perfetto, the Firefox Profiler and speedscope: one for each unbroken run of a
 * frame. */
#include "formats/format.h"
#include "formats/json.h"
#include "profile/time_axis.h"

#include <inttypes.h>

struct run {
	uint32_t node;
	int64_t start_us, end_us;
};

/* Events on one track must nest, so spans that overlap, as those of pooled threads do, go on several. */
struct lane {
	int64_t pid, tid, end_us;
	VEC(struct run) runs;
	id_vec open; /* indexes of runs, outermost first */
};

typedef VEC(struct lane) lane_vec;

struct writer {
	const struct view *view;
	FILE *out;
	int64_t made_up_tid;
	struct table named_processes;
	bool has_events;
};

static void begin_event(struct writer *writer, const char *phase, const char *name, const struct lane *lane)
{
	fprintf(writer->out, "%s{\"ph\":\"%s\",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"name\":",
		writer->has_events ? ",\n" : "", phase, lane->pid, lane->tid);
	json_put_text(writer->out, name);
	writer->has_events = true;
}

static void put_name(struct writer *writer, const char *kind, const struct lane *lane, const char *name)
{
	begin_event(writer, "M", kind, lane);
	fputs(",\"cat\":\"__metadata\",\"ts\":0,\"args\":{\"name\":", writer->out);
	json_put_text(writer->out, name);
	fputs("}}", writer->out);
}

/* In the order of their starts, and a caller before its callee, since readers nest equal times by that. */
static void put_runs(struct writer *writer, struct lane *lane)
{
	static const char *const categories[] = { [NODE_PROGRAM] = "program",
						  [NODE_LIBRARY] = "library",
						  [NODE_PYTHON] = "python",
						  [NODE_MARKER] = "state" };
	int64_t origin_us = time_axis_origin_us(writer->view->profile);
	vec_each (run, &lane->runs) {
		const struct node *node = &writer->view->nodes.items[run->node];
		begin_event(writer, "X", node->name, lane);
		fprintf(writer->out, ",\"cat\":\"%s\",\"ts\":%" PRId64 ",\"dur\":%" PRId64 "}",
			categories[node->kind], run->start_us - origin_us, run->end_us - run->start_us);
	}
	vec_deinit(&lane->runs);
	vec_deinit(&lane->open);
}

static struct lane *lane_for(struct writer *writer, lane_vec *lanes, const struct time_span *span,
			     struct row row)
{
	enum { LANE_LIMIT = 1000 };
	vec_each (lane, lanes)
		if (lane->end_us <= span->start_us)
			return lane;
	if (lanes->count == LANE_LIMIT)
		return NULL;
	const struct view_thread *thread = &writer->view->threads.items[row.thread];
	int64_t tid = thread->tid && !lanes->count ? thread->tid : writer->made_up_tid++;
	vec_push(lanes, (struct lane){ thread->pid, .tid = tid });
	bool is_new;
	table_put(&writer->named_processes, &thread->pid, sizeof thread->pid, &is_new);
	if (is_new)
		put_name(writer, "process_name", &vec_last(lanes), thread->process);
	scoped_free char *pooled = view_thread_title(thread);
	put_name(writer, "thread_name", &vec_last(lanes), thread->tid ? thread->name : pooled);
	return &vec_last(lanes);
}

static void add_span(struct lane *lane, const struct time_span *span, struct id_list nodes)
{
	size_t shared = 0;
	while (lane->end_us == span->start_us && shared < MIN(lane->open.count, nodes.count) &&
	       lane->runs.items[lane->open.items[shared]].node == nodes.items[shared])
		shared++;
	for (lane->open.count = shared; lane->open.count < nodes.count;) {
		vec_push(&lane->runs,
			 (struct run){ nodes.items[lane->open.count], .start_us = span->start_us });
		vec_push(&lane->open, (uint32_t)lane->runs.count - 1);
	}
	lane->end_us = span_end_us(span);
	vec_each (index, &lane->open)
		lane->runs.items[*index].end_us = lane->end_us;
}

static void put_thread(struct writer *writer, const uint32_t *indexes, size_t count)
{
	const struct view *view = writer->view;
	scoped_vec lane_vec lanes = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct time_span *span = &view->profile->axis.spans.items[indexes[i]];
		uint32_t row = view->row_of_sample[span->sample];
		struct lane *lane = span->wall_us && row != NO_ID
					    ? lane_for(writer, &lanes, span, view_row(view, row))
					    : NULL;
		if (lane)
			add_span(lane, span, view_row(view, row).nodes);
	}
	vec_each (lane, &lanes)
		put_runs(writer, lane);
}

bool write_trace(const struct report *report, FILE *out, struct error *err)
{
	/* Above any that the kernel gives. */
	enum { FIRST_MADE_UP_TID = 10000000 };
	const struct profile *profile = report->view->profile;
	/* A view by wall time ends each stack in the thread's state. */
	struct view_options options = *report->view->options;
	options.by = "wall";
	options.threads = false;
	scoped_view view;
	if (!view_init(&view, profile, &options, err))
		return false;
	scoped_axis_threads threads;
	axis_threads_init(&threads, &profile->axis, profile);
	struct writer writer = { &view, out, .made_up_tid = FIRST_MADE_UP_TID };
	fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n", out);
	for (uint32_t thread = 0; thread < threads.count; thread++)
		put_thread(&writer, threads.order + threads.first[thread],
			   threads.first[thread + 1] - threads.first[thread]);
	fputs("]}\n", out);
	table_deinit(&writer.named_processes);
	return true;
}
