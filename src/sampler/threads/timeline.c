#include "sampler/threads/timeline.h"

void timeline_advance(struct timeline *timeline, struct moment at)
{
	struct moment from = timeline->since, to = { MAX(at.tick, from.tick), MAX(at.ns, from.ns) };
	if (timeline->open && (to.tick > from.tick || to.ns > from.ns)) {
		timeline->sink->add_sample(
			timeline->sink, &timeline->sink_state,
			&(struct timed_sample){ timeline->current, from, to, timeline->hides_wait });
		timeline->hides_wait = false;
	}
	timeline->since = to;
}

void timeline_observe(struct timeline *timeline, struct observation observation, struct moment at)
{
	timeline_advance(timeline, at);
	timeline->open = true;
	timeline->current = observation;
}

void timeline_close(struct timeline *timeline, struct moment at)
{
	timeline_advance(timeline, at);
	timeline->open = false;
}

void timeline_add_cpu_sample(struct timeline *timeline, struct cpu_sample sample)
{
	timeline->sink->add_cpu_sample(timeline->sink, &timeline->sink_state, &sample);
}

void timeline_deinit(struct timeline *timeline)
{
	if (timeline->sink_state)
		timeline->sink->forget_thread(timeline->sink_state);
	timeline->sink_state = NULL;
}
