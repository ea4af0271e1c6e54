/* While the tracer is busy, a SIGCHLD handler lets go of the threads that stop and reaps those that die. */
#pragma once

#include "base/clock.h"
#include "ptrace/stopper_state.h"

/* Work that ends sooner is not worth the loss of a sample. */
#define BRIEF_NS (100 * MICROSECOND)

/*
 * Put these two around any work that may be slow. A thread that stops meanwhile waits only briefly,
 * and is then dismissed: let go unread, from a signal handler. Make no other call of the stopper in between.
 */
void stopper_begin_busy(struct stopper *stopper);
void stopper_end_busy(struct stopper *stopper);

/* The rest is for the stopper alone. */
void busy_period_install_handler(void);
void busy_period_deinit(struct busy_period *period);

/* Around a seizure, which may block until the handler has reaped another thread. */
void busy_period_begin_seizing(struct stopper *stopper);
void busy_period_end_seizing(void);

/* Has SIGCHLD come at that time. */
bool busy_period_set_alarm(struct busy_period *period, int64_t ns);
