/* One tick: every thread of every process, in the order that pauses them least. */
#pragma once

#include "sampler/engine/tick_context.h"

#include <signal.h>

/* Sent to the sampler's thread to end a wait. Blocked everywhere, like SIGCHLD. */
#define SIGNAL_WAKE SIGRTMIN

void tick_each(struct tick_context *context, const thread_table_vec *processes, int64_t period_ns);

/* Holds every running thread until all have stopped. Blocked ones are at rest already. Returns the
 * length of the hold. */
int64_t tick_all_at_once(struct tick_context *context, const thread_table_vec *processes);

/* Samples the threads that were found only after the rest. */
void tick_new_threads(struct tick_context *context, const thread_table_vec *processes);

/* Sleeps until the deadline or SIGNAL_WAKE, or until a late thread has stopped and been dealt with. */
void tick_wait(struct tick_context *context, int64_t deadline_ns);
