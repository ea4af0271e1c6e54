/* What the steps of a tick share: the threads that are being stopped, and the copies that await unwinding. */
#pragma once

#include "base/priority.h"
#include "sampler/scheduling/cpu_pinning.h"
#include "sampler/threads/thread_table.h"
#include "stack/capture.h"

/* A sample whose stack has been copied, but not unwound. */
struct pending_sample {
	struct stack_capture capture;
	struct thread *thread;
	struct moment at;
	struct observation observation; /* but for the stack and the GIL */
	enum stop_risk risk;            /* of a stop, should /proc have shown too few registers */
	bool begins_watch;              /* its return addresses are for the thread's wait_watch */
	/* A thread that took more than a tick to stop has had this stack since `at`, and this state since
	 * `later_at`. */
	struct moment later_at;
	enum state later_state;
};

struct tick_context {
	struct batch batch;
	struct moment now;
	int64_t tick_ns; /* when this tick began */
	int64_t woke_ns; /* when the sampler last took a CPU, perhaps from one of the target's threads */

	VEC(struct pending_sample *) pending, spare; /* the spare ones keep their buffers */
	size_t unwound;                              /* how many of the pending ones are done */

	struct stopper stopper;
	int64_t spin_until_ns; /* polling for a stop is quicker than sleeping, until then */
	thread_vec dismissed;  /* let go unread while the sampler was busy, and to be sampled again */

	/* For --stop-all. */
	bool blocked_only; /* running threads are passed over */
	bool holding;      /* threads stay stopped until requests_release */
	int64_t hold_until_ns;
	thread_vec held;

	struct cpu_pinning pinning;
	struct priority priority;
	thread_vec same_cpu_threads; /* to be sampled from their own CPUs in this tick */
	struct error notice;         /* why a process had to be given up */
};

void tick_context_init(struct tick_context *context, pid_t own_child);
void tick_context_deinit(struct tick_context *context);

/* To be filled, and then added to `pending` or given back to `spare`. */
struct pending_sample *tick_context_new_sample(struct tick_context *context, struct thread *thread,
					       struct moment at, const struct registers *registers,
					       enum register_source source);

/* Observes a thread whose stack cannot be read; the marker stands in for it. */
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
