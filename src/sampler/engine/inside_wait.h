/* Sampling, without a stop, a runnable thread that may still be inside a wait; see threads/wait_watch.h. */
#pragma once

#include "sampler/engine/tick_context.h"

/* False if the thread has left the call that it slept in, and so may be stopped. */
bool sample_inside_wait(struct tick_context *context, struct thread *thread, const struct thread_stat *stat,
			struct purpose purpose);
