/* What the parts of a tick share: snapshots on their way into the batch, and the threads being stopped. */
#pragma once

#include "base/priority.h"
#include "sampler/scheduling/cpu_pinning.h"
#include "stack/capture.h"

struct tick_context {
	struct batch batch;
	struct stopper stopper;
	struct resolver resolver;
	VEC(struct snapshot *) taken, spare;
	size_t resolved; /* of those taken */
	thread_vec held;
	thread_vec dismissed; /* let go unread, and to be looked at again */
	struct moment now;
	int64_t tick_ns; /* when this tick began */
	int64_t woke_ns; /* when the sampler last took a CPU, perhaps from a thread */
	struct cpu_pinning pinning;
	struct priority priority;
	thread_vec same_cpu_threads;
	int64_t spin_until_ns, hold_until_ns;
	bool holding;        /* threads stay stopped until requests_release */
	bool blocked_only;   /* running threads are passed over */
	struct error notice; /* why a process had to be given up */
};

void tick_context_init(struct tick_context *context, pid_t own_child);
void tick_context_deinit(struct tick_context *context);

/* To be filled, and then added to `taken` or given back to `spare`. */
struct snapshot *tick_context_new_snapshot(struct tick_context *context, struct thread *thread,
					   struct moment at);

/* Counts a thread whose stack is not read. */
void observe_marker(struct tick_context *context, struct thread *thread, enum marker marker,
		    enum state state);

/* Around work that may be slow; see stopper_begin_busy. While threads are held, one more may as well wait. */
static inline void tick_context_begin_busy(struct tick_context *context)
{
	if (!context->holding)
		stopper_begin_busy(&context->stopper);
}

static inline void tick_context_end_busy(struct tick_context *context)
{
	stopper_end_busy(&context->stopper);
}
