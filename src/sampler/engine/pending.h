/* Seeing samples through: waiting for the stops that have been asked for, and unwinding the copies. */
#pragma once

#include "sampler/engine/tick_context.h"

/* Unwinds all copies, and collects the stops that come meanwhile. Never sleeps. */
void pending_finish(struct tick_context *context);

/*
 * Unwinds until no copy for this thread's timeline is left. Call it before the thread is observed again: a
 * timeline cannot go back, so the older observation would be lost, or stand in place of the newer.
 */
void pending_finish_for(struct tick_context *context, const struct thread *thread);

/* Returns once this tick's stops have come, or at the deadline. */
void pending_await_stops(struct tick_context *context, int64_t deadline_ns);

/* Sleeps until the deadline, a stop, or `other_signal` unless that is 0. */
void pending_sleep(struct tick_context *context, int64_t deadline_ns, int other_signal);
