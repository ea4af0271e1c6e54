/* Turns one thread's observations into timed samples: each observation stands until the next. */
#pragma once

#include "sampler/sink.h"

struct timeline {
	struct sample_sink *sink;
	sink_state sink_state;
	bool open;      /* `current` holds, and has been emitted up to `since` */
	uint32_t flags; /* since then; see struct timed_sample */
	struct observation current;
	struct moment since;
};

/*
 * What later ticks saw of a runnable thread whose stack is not yet known, because it is slow to stop. It may
 * get and lose a CPU any number of times, so the time in each state is gathered into one span: the latest
 * state holds from `boundary`, and the other from `first` until then.
 */
struct later_states {
	int64_t last_tick; /* 0 if there has been none */
	struct moment first, boundary;
	bool is_running, has_run;
};

void later_states_add(struct later_states *later, bool is_running, struct moment at);

/* An observation that is replaced at the same moment is never emitted. */
void timeline_observe(struct timeline *timeline, struct observation observation, struct moment at);

/* Observes those spans, if there are any, with the stack that has now come. */
void timeline_observe_later(struct timeline *timeline, const struct later_states *later, uint32_t stack,
			    uint8_t gil);

/* Emits the current observation up to `at`. */
void timeline_advance(struct timeline *timeline, struct moment at);

/* The same, and then the thread counts for nothing until it is observed again. */
void timeline_close(struct timeline *timeline, struct moment at);

void timeline_add_cpu_sample(struct timeline *timeline, struct cpu_sample sample);

void timeline_deinit(struct timeline *timeline);
