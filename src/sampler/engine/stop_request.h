/* A running thread's stop: the request, the copy when it comes, and the release. */
#pragma once

#include "sampler/engine/tick_context.h"

/* The caller sets the request's purpose and `for_registers`. False if the safety policy or the kernel
 * refuses. */
bool request_stop(struct tick_context *context, struct thread *thread, struct request request,
		  enum stop_risk risk);

/* Copies the threads that have stopped, and lets them go unless holding. Never waits. */
void requests_collect(struct tick_context *context);

/* How many stops that were asked for in that tick or later are still to come, and still needed. */
size_t requests_awaited(const struct tick_context *context, int64_t since_tick);

/* Copies and lets go of the threads that were held. */
void requests_release(struct tick_context *context);
