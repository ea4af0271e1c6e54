/* The sums of a thread's samples, for each thing that it was seen doing. */
#pragma once

#include "base/table.h"
#include "sampler/counting/track.h"

struct weights {
	int64_t samples, wall_ns, cpu_ns;
};

struct sums {
	struct weights weights;
	int64_t inexact_ns;  /* the part of its wall time that lay near a change of state, where a burst may
				hide */
	int64_t sampled_ns;  /* the weight of its CPU samples */
	int64_t measured_ns; /* the part of that which is known CPU time, rather than an estimate */
	int64_t untimed_ns;  /* the part which no timed sample matches */
	int64_t brief_ns;    /* the estimated part from phases of brief bursts */
	int64_t at_wait_ns;  /* the estimated part from samples in a waiting call */
};

struct accumulator {
	struct table counts; /* struct observation -> struct sums */
	int64_t cpu_samples, sampled_ns, measured_ns;
	struct {
		int64_t samples, estimated_ns, measured_ns, cpu_ns;
	} brief; /* the parts from phases of brief bursts; see threads/burst_phase.h */
	bool has_waited;
	struct observation last_wait;
	/* From the kernel: the CPU time to share among the CPU samples, and system time that they cannot see.
	 */
	int64_t cpu_ns, unseen_ns;
	track_vec tracks; /* of each thread in it, if time is kept */
};

#define EMPTY_ACCUMULATOR ((struct accumulator){ .counts = TABLE_OF(struct sums) })

/* Leaves it empty and usable. */
void accumulator_clear(struct accumulator *accumulator);

void accumulator_add(struct accumulator *accumulator, const struct timed_sample *sample);
void accumulator_add_cpu_sample(struct accumulator *accumulator, const struct cpu_sample *sample);
void accumulator_add_cpu_time(struct accumulator *accumulator, int64_t cpu_ns, double unseen_share);
/* Takes over the tracks. */
void accumulator_merge(struct accumulator *to, struct accumulator *from);

int64_t accumulator_running_ns(const struct accumulator *accumulator);

/* Empties the sums of one of sink.h's stand-in stacks, and returns what they held. */
struct weights accumulator_take_stand_in(struct accumulator *accumulator, uint32_t stack, enum state state);

static inline struct observation runnable_observation(uint32_t stack, enum state state, uint8_t gil)
{
	return (struct observation){ stack, NO_SYSCALL, (uint8_t)state, gil };
}

static inline struct sums *accumulator_sums_of(struct accumulator *accumulator,
					       struct observation observation)
{
	return table_put(&accumulator->counts, &observation, sizeof observation, NULL);
}

static inline struct observation accumulator_observation_at(const struct accumulator *accumulator,
							    uint32_t id)
{
	return *(const struct observation *)table_key(&accumulator->counts, id);
}

static inline struct sums *accumulator_sums_at(const struct accumulator *accumulator, uint32_t id)
{
	return table_value(&accumulator->counts, id);
}

static inline void weights_add(struct weights *to, const struct weights *more)
{
	to->samples += more->samples;
	to->wall_ns += more->wall_ns;
	to->cpu_ns += more->cpu_ns;
}
