/* Seeing samples through: waiting for the stops that have been asked for, and unwinding the copies. */
#pragma once

#include "sampler/engine/tick_context.h"

/* Unwinds all copies, and collects the stops that come meanwhile. Never sleeps. */
void pending_finish(struct tick_context *context);

/* Returns once this tick's stops have come, or at the deadline. */
void pending_await_stops(struct tick_context *context, int64_t deadline_ns);

/* Sleeps until the deadline, a stop, or `other_signal` unless that is 0. */
void pending_sleep(struct tick_context *context, int64_t deadline_ns, int other_signal);
