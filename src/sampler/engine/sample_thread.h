/* Looking at one thread: it is read where it lies if it can be, and asked to stop only if it runs. */
#pragma once

#include "sampler/engine/tick_context.h"

enum { RETRY_LIMIT = 4 };

/* For all threads before a look at any: one that gets a stopped thread's CPU would seem to have had it. */
void look_prepare(const struct observer *observer, struct thread *thread);

void look_at(struct observer *observer, struct thread *thread);
