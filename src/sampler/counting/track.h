/* One thread's samples in the order of time, as the sampler notes them and as they go onto a time axis. */
#pragma once

#include "sampler/sink.h"

struct track_span {
	int64_t start_ns, end_ns;
	struct observation observation;
	uint32_t flags; /* enum span_flags */
};

struct track_point {
	int64_t ns, weight_ns;
	struct observation observation;
	bool at_wait; /* as in struct cpu_sample */
};

struct track {
	uint32_t identity; /* among the counts', once it is there */
	VEC(struct track_span) spans;
	VEC(struct track_point) points; /* its CPU samples */
	/* CPU time of switches that no sample fell on. It is taken to be spread as the CPU samples are. */
	struct observation switches;
	int64_t switches_ns;
};

typedef VEC(struct track) track_vec;

void track_add_sample(struct track *track, const struct timed_sample *sample);
void track_add_cpu_sample(struct track *track, const struct cpu_sample *sample);

/* Multiplies the weights of the CPU samples in waiting calls. */
void track_scale_waits(struct track *track, double factor);

/* Takes over all of `from`. */
void tracks_move(track_vec *to, track_vec *from);
void tracks_deinit(track_vec *tracks);

struct track_target {
	struct profile *profile;
	int64_t clock_offset_ns;
	/* The profile's sample for that observation of the thread, or NO_ID. */
	uint32_t (*find_sample)(const struct track_target *self, uint32_t identity,
				struct observation observation);
};

/* Gives each stand-in the stack of the nearest CPU sample in the same burst. With none, its time stays empty.
 */
void track_add_to_axis(struct track *track, const struct track_target *target);
