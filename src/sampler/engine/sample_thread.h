/*
 * Sampling one thread. A blocked thread is read through /proc and is not woken; one that has not run since
 * its last sample keeps that; only a running one is asked to stop.
 */
#pragma once

#include "sampler/engine/tick_context.h"

enum { RETRY_LIMIT = 4 };

/*
 * Reads the thread's scheduler totals. Do it for all threads before stopping any: one that takes over a
 * stopped thread's CPU would otherwise seem to have been running at the tick.
 */
void sample_thread_prepare(const struct tick_context *context, struct thread *thread);

/* Leaves an observation, a pending sample or a request to stop. */
void sample_thread(struct tick_context *context, struct thread *thread);
