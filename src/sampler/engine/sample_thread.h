/*
 * A tick's visit to one thread. A blocked thread is read through /proc and is not woken; one that has not run
 * since its last sample keeps that; a runnable one is asked to stop, unless probes or perf events sample it.
 */
#pragma once

#include "sampler/engine/tick_context.h"

enum { RETRY_LIMIT = 4 };

/* Leaves an observation, a pending sample or a request to stop. */
void sample_thread(struct tick_context *context, struct thread *thread);

/* The same for the CPU sample of a thread that the sampler has just displaced, and whose schedstat is fresh.
 */
void sample_displaced_thread(struct tick_context *context, struct thread *thread, struct purpose purpose);
