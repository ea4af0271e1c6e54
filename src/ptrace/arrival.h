/* A traced thread's arrival at a stop, or at its exit. For the stopper and its signal handler alone. */
#pragma once

#include "ptrace/stopper_state.h"

#include <signal.h>

/* Never waits. False if pidprof traces no such thread. */
bool arrival_peek(pid_t tid, siginfo_t *info);

/* Takes what arrival_peek reported of a living thread. True if it is stopped, and may be read and released.
 */
bool arrival_take(struct stop *stop, const siginfo_t *info);

bool arrival_detach(const struct stop *stop);

/* Until its tracer has done this, a dead thread holds up exec and hides its exit from its parent. */
void arrival_reap(const struct stopper *stopper, struct stop *stop);
void arrivals_reap(const struct stopper *stopper);

/* For a span in which a stop would have been noticed at once, and none was. */
void arrivals_rule_out(const struct stopper *stopper, int64_t span_ns);
