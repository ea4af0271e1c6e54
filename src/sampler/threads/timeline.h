/* Turns one thread's observations into timed samples: each observation stands until the next. */
#pragma once

#include "sampler/sink.h"

struct timeline {
	struct sample_sink *sink;
	sink_state sink_state;
	bool open;       /* `current` holds, and has been emitted up to `since` */
	bool hides_wait; /* since then; see struct timed_sample */
	struct observation current;
	struct moment since;
};

/* An observation that is replaced at the same moment is never emitted. */
void timeline_observe(struct timeline *timeline, struct observation observation, struct moment at);

/* Emits the current observation up to `at`. */
void timeline_advance(struct timeline *timeline, struct moment at);

/* The same, and then the thread counts for nothing until it is observed again. */
void timeline_close(struct timeline *timeline, struct moment at);

void timeline_add_cpu_sample(struct timeline *timeline, struct cpu_sample sample);

void timeline_deinit(struct timeline *timeline);
