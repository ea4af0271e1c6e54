/* The sums of a thread's samples, for each thing that it was seen doing. */
#pragma once

#include "base/table.h"
#include "sampler/sink.h"

struct weights {
	int64_t samples, wall_ns, cpu_ns;
};

struct accumulator {
	struct table counts; /* struct observation -> struct weights */
};

#define EMPTY_ACCUMULATOR ((struct accumulator){ TABLE_OF(struct weights) })

void accumulator_add(struct accumulator *accumulator, const struct timed_sample *sample);
void accumulator_merge(struct accumulator *to, const struct accumulator *from);

/*
 * A wait for a CPU that is shorter than a stop looks like running. If the kernel's totals show that
 * this has mattered, moves wall time from each running stack to the same stack waiting.
 */
void accumulator_correct_queued(struct accumulator *accumulator, int64_t cpu_ns, int64_t queued_ns);

int64_t accumulator_running_samples(const struct accumulator *accumulator);

/* Running or queued. */
int64_t accumulator_runnable_samples(const struct accumulator *accumulator);

static inline void weights_add(struct weights *to, const struct weights *more)
{
	to->samples += more->samples;
	to->wall_ns += more->wall_ns;
	to->cpu_ns += more->cpu_ns;
}
