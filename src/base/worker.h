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

/* Takes no lock, since the thread that is asked about may be starving while it holds one. */
bool worker_is_runnable(pid_t tid);
