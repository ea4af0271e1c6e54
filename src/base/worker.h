/* pidprof's own threads. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* The thread starts with every signal blocked but those of a fault, so that handlers run in the main thread.
 */
must_check bool worker_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err);

/* For a thread that has been told to end, and may have inherited a real-time priority under which it starves.
 */
void worker_join(pthread_t thread);

/* Its real-time priority, or 0 if it has none. A tid of 0 is the caller. */
int worker_real_time_level(pid_t tid);

/* Takes no lock, since the thread that is asked about may be starving while it holds one. */
bool worker_is_runnable(pid_t tid);
