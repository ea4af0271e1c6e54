/* One tick: every thread of every process, in the order that pauses them least. */
#pragma once

#include "sampler/engine/tick_context.h"

#include <signal.h>

typedef VEC(struct roster *) roster_vec;

/* Sent to the sampler's thread to end a wait. Blocked everywhere, like SIGCHLD. */
#define SIGNAL_WAKE SIGRTMIN

void tick_each(struct observer *observer, const roster_vec *rosters, int64_t period_ns);

/* Holds every running thread until all have stopped. Blocked ones are at rest already. */
void tick_all_at_once(struct observer *observer, const roster_vec *rosters);

/* Samples the threads that were found only after the rest. */
void tick_newcomers(struct observer *observer, const roster_vec *rosters);

/* Sleeps until the deadline or SIGNAL_WAKE, or until a late thread has stopped and been dealt with. */
void tick_wait(struct observer *observer, int64_t deadline_ns);
