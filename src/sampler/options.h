/* What a command asks of the sampler. */
#pragma once

#include "base/clock.h"
#include "sampler/engine/choice.h"

/* The least time between checks for modules and Python code that can be freed. */
#define GARBAGE_CHECK_NS (100 * MILLISECOND)

struct sampler_options {
	int rate_hz;
	int64_t duration_ns; /* or NEVER */
	enum engine engine;
	bool stop_all, subprocesses, kernel_frames;
	bool reads_locals;   /* of Python frames, for the sink's note_capture */
	bool reads_awaiters; /* see stack/walker.h */
	bool one_instant;    /* for a snapshot */
	pid_t own_child;     /* if pidprof started the target */
};
