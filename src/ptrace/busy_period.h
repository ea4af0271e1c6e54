/*
 * While the tracer is busy, a SIGCHLD handler lets go of the threads that stop and reaps those that die.
 * stopper.h declares the calls that begin and end such a period; these are for the stopper alone.
 */
#pragma once

#include "base/clock.h"
#include "ptrace/stopper.h"

/* Work that ends sooner is not worth the loss of a sample. */
#define BRIEF_NS (100 * MICROSECOND)

void busy_period_install_handler(void);
void busy_period_deinit(struct busy_period *period);

/* PTRACE_SEIZE, which may block until the handler has reaped another thread. */
bool busy_period_seize(struct stopper *stopper, pid_t tid);

/* Has SIGCHLD come at that time. */
bool busy_period_set_alarm(struct busy_period *period, int64_t ns);
