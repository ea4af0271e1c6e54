#include "sampler/threads/timeline.h"

void timeline_advance(struct timeline *timeline, struct moment at)
{
	struct moment from = timeline->since, to = { MAX(at.tick, from.tick), MAX(at.ns, from.ns) };
	if (timeline->open && (to.tick > from.tick || to.ns > from.ns)) {
		timeline->sink->add_sample(
			timeline->sink, &timeline->sink_state,
			&(struct timed_sample){ timeline->current, from, to, timeline->flags });
		timeline->flags = 0;
	}
	timeline->since = to;
}

void timeline_observe(struct timeline *timeline, struct observation observation, struct moment at)
{
	timeline_advance(timeline, at);
	timeline->open = true;
	timeline->current = observation;
}

void later_states_add(struct later_states *later, bool is_running, struct moment at)
{
	if (!later->last_tick)
		later->first = later->boundary = at;
	else if (is_running != later->is_running) /* the two spans swap places */
		later->boundary = (struct moment){ later->first.tick + at.tick - later->boundary.tick,
						   later->first.ns + at.ns - later->boundary.ns };
	later->last_tick = at.tick;
	later->is_running = is_running;
	later->has_run |= is_running;
}

void timeline_observe_later(struct timeline *timeline, const struct later_states *later, uint32_t stack,
			    uint8_t gil)
{
	if (!later->last_tick)
		return;
	const struct observation running = { stack, NO_SYSCALL, STATE_RUNNING, gil },
				 queued = { stack, NO_SYSCALL, STATE_QUEUED, gil };
	timeline_observe(timeline, later->is_running ? queued : running, later->first);
	timeline_observe(timeline, later->is_running ? running : queued, later->boundary);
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
