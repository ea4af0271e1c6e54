/* Looking at one thread: it is read where it lies if it can be, and asked to stop only if it runs. */
#pragma once

#include "sampler/engine/tick_context.h"

enum { RETRY_LIMIT = 4 };

/* For all threads before a look at any: one that gets a stopped thread's CPU would seem to have had it. */
void sample_thread_prepare(const struct tick_context *context, struct thread *thread);

void sample_thread(struct tick_context *context, struct thread *thread);
