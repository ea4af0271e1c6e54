/* Leading a stopped thread through its system call and on to another stop. Safe in a signal handler. */
#pragma once

#include "ptrace/stop.h"

/* Takes an ordinary stop, and repairs the call. False if the thread has been sent on, or has been killed. */
bool rerun_take_stop(struct stop *stop, int status);

/* Takes a stop at a call's beginning or end, and sends the thread on. */
void rerun_take_call_stop(struct stop *stop);

/* False if the thread stays where it is. */
bool rerun_begin(struct stop *stop, enum rerun first_step);
