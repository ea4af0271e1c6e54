/*
 * What one thread was seen doing, and for how long. An observation stands until the next one, so
 * a thread that does nothing costs nothing.
 */
#pragma once

#include "base/table.h"

enum state { STATE_RUNNING, STATE_QUEUED, STATE_SLEEPING, STATE_UNINTERRUPTIBLE, STATE_STOPPED };

struct observation {
	uint32_t stack;
	int16_t syscall;
	uint8_t state, gil;
};

/*
 * The ticks before it, and the start of the tick's slot. The jittered instant would not do: a
 * tick early in its slot would weigh more, which misleads about work of the same period.
 */
struct moment {
	int64_t tick, ns;
};

struct weights {
	int64_t samples, wall_ns, cpu_ns;
};

struct accumulator {
	struct table counts; /* struct observation -> struct weights */
	bool open;
	struct observation current;
	struct moment since;
};

#define EMPTY_ACCUMULATOR ((struct accumulator){ .counts = TABLE_OF(struct weights) })

void accumulator_observe(struct accumulator *accumulator, struct observation observation, struct moment at);

/* Counts the current observation up to `at`. */
void accumulator_advance(struct accumulator *accumulator, struct moment at);
void accumulator_close(struct accumulator *accumulator, struct moment at);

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
