/* pidprof's own threads. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* The thread starts with every signal blocked but those of a fault, so that handlers run in the main thread.
 */
must_check bool worker_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err);
