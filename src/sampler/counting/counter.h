/*
 * The sink behind every time profile. It adds up each thread's samples, and shares the CPU time that the
 * kernel reports for the thread among its CPU samples.
 *
 * A short-lived thread that was sampled stands for the many like it that were not. So such threads are pooled
 * by name, and the pools share all of the process's CPU time that no other thread explains. The same goes
 * for threads that run so little that many of them get no CPU sample.
 */
#pragma once

#include "sampler/counting/counts.h"

struct counter {
	struct sample_sink sink;
	bool cumulative;        /* set it before sampling starts, if every batch will go into one profile */
	bool keeps_time;        /* likewise, for a time axis */
	_Atomic size_t tracked; /* samples that are on tracks, in the batch so far */
	struct counts current, finished;
	struct table seldom_sampled; /* struct identity -> struct accumulator, until the batch ends */
	int64_t cpu_ns;              /* of the batch so far */
};

void counter_init(struct counter *counter);
void counter_deinit(struct counter *counter);

/* The counts of the batch that sampler_take has just returned. The caller deinitialises them. */
struct counts counter_take(struct counter *counter);
