#include "cli/flight/recorder.h"

#include "cli/flight/triggers.h"
#include "cli/log.h"
#include "cli/output/delivery.h"
#include "profile/merge.h"

/* The time is kept in segments, and the oldest is dropped whole, so that every total stays exact. */
enum { SEGMENTS = 8 };

struct recorder {
	struct capture *capture;
	const struct flight_options *options;
	struct outputs *outputs;
	struct triggers triggers;
	VEC(struct profile) segments; /* oldest first */
	int sets;
	bool failed;
};

static bool is_full(const struct recorder *recorder, const struct profile *segment, int64_t more_ns)
{
	return SEGMENTS * (segment->facts.duration_ns + more_ns) >= recorder->options->last_ns;
}

static void keep(struct recorder *recorder, const struct profile *stretch)
{
	__auto_type segments = &recorder->segments;
	if (!segments->count || is_full(recorder, &vec_last(segments), 0)) {
		vec_extend(segments, segments->count + 1);
		profile_init(&vec_last(segments));
		vec_last(segments).axis.limit = TIME_SPAN_LIMIT / SEGMENTS;
	}
	struct error err;
	recorder->failed |= !profile_merge(&vec_last(segments), stretch, &err) && !log_error(&err);
	int64_t later_ns = 0;
	for (size_t i = 1; i < segments->count; i++)
		later_ns += segments->items[i].facts.duration_ns;
	/* One long stretch, as when pidprof was kept waiting, can displace several segments. */
	while (later_ns >= recorder->options->last_ns) {
		profile_deinit(segments->items);
		memmove(segments->items, segments->items + 1, --segments->count * sizeof *segments->items);
		later_ns -= segments->items[0].facts.duration_ns;
	}
}

static void write_kept(struct recorder *recorder, const char *reason)
{
	struct error err;
	scoped_profile kept;
	profile_init(&kept);
	vec_each (segment, &recorder->segments)
		recorder->failed |= !profile_merge(&kept, segment, &err) && !log_error(&err);
	if (reason) {
		log_message("%s", reason);
		profile_add_note(&kept, "written because %s", reason);
	}
	recorder->failed |= !outputs_write(recorder->outputs, &kept);
	recorder->sets++;
}

static bool has_triggers(const struct flight_options *options)
{
	return options->stall_ns || options->cpu_percent > 0 || options->resident_bytes;
}

static void take_stretch(struct recorder *recorder, enum wake wake, int64_t step_ns)
{
	struct capture *capture = recorder->capture;
	scoped_profile stretch;
	time_profile_init(&stretch);
	if (wake == WAKE_END)
		capture_stop(capture, &stretch);
	if (wake == WAKE_END || wake == WAKE_WRITE_NOW ||
	    (recorder->segments.count && is_full(recorder, &vec_last(&recorder->segments), step_ns) &&
	     recorder->options->last_ns >= SEGMENTS * SECOND))
		capture_collect(capture, &stretch);
	else
		capture_collect_early(capture, &stretch);
	keep(recorder, &stretch);
	const char *reason = triggers_check(&recorder->triggers, &stretch, wake == WAKE_END);
	if (reason || wake == WAKE_WRITE_NOW || (wake == WAKE_END && !has_triggers(recorder->options)))
		write_kept(recorder, reason);
}

bool record_flight(struct capture *capture, const struct options *options, struct outputs *outputs)
{
	struct recorder recorder = { capture, &options->flight, .outputs = outputs };
	triggers_init(&recorder.triggers, options, capture->target.selection);
	/* Each stretch has its frames named anew, and takes a round of the tasks. */
	int64_t step_ns = MIN(
		MAX(options->flight.last_ns / SEGMENTS, capture->tasks ? SECOND : 100 * MILLISECOND), SECOND);
	outputs->timestamped = outputs->quiet = outputs->stamp_at_end = true;
	for (enum wake wake = WAKE_TIMEOUT; wake != WAKE_END;) {
		log_progress("waiting for %s; Ctrl-C ends the capture",
			     has_triggers(&options->flight) ? "a trigger or SIGUSR1" : "SIGUSR1");
		wake = capture_wait(capture, clock_now() + step_ns);
		log_progress_done();
		take_stretch(&recorder, wake, step_ns);
		if (wake != WAKE_END && outputs_are_unread(outputs)) {
			sampler_stop(capture->sampler);
			break;
		}
	}
	if (!recorder.sets)
		log_message("no trigger was met, so nothing was written");
	vec_each (segment, &recorder.segments)
		profile_deinit(segment);
	vec_deinit(&recorder.segments);
	triggers_deinit(&recorder.triggers);
	return !recorder.failed;
}
