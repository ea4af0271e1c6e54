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

struct tally {
	struct table counts; /* struct observation -> struct weights */
	bool open;
	struct observation current;
	struct moment since;
};

#define EMPTY_TALLY ((struct tally){ .counts = TABLE_OF(struct weights) })

void tally_observe(struct tally *tally, struct observation observation, struct moment at);

/* Counts the current observation up to `at`. */
void tally_advance(struct tally *tally, struct moment at);
void tally_close(struct tally *tally, struct moment at);

void tally_merge(struct tally *to, const struct tally *from);
/*
 * A wait for a CPU that is shorter than a stop looks like running. If the kernel's totals show that
 * this has mattered, moves wall time from each running stack to the same stack waiting.
 */
void tally_correct_queued(struct tally *tally, int64_t cpu_ns, int64_t queued_ns);

int64_t tally_running_samples(const struct tally *tally);

/* Running or queued. */
int64_t tally_runnable_samples(const struct tally *tally);

static inline void weights_add(struct weights *to, const struct weights *more)
{
	to->samples += more->samples;
	to->wall_ns += more->wall_ns;
	to->cpu_ns += more->cpu_ns;
}
