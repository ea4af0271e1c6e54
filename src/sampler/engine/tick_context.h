/* What the steps of a tick share: the threads that are being stopped, and the copies that await unwinding. */
#pragma once

#include "base/priority.h"
#include "sampler/engine/choice.h"
#include "sampler/scheduling/probe_schedule.h"
#include "sampler/threads/thread_table.h"
#include "stack/capture.h"

/* A sample whose stack has been copied, but not unwound. */
struct pending_sample {
	struct stack_capture capture;
	struct thread *thread;
	struct purpose purpose;
	enum stop_risk risk; /* of a stop, should /proc have shown too few registers */
	bool begins_watch;   /* its return addresses are for the thread's wait_watch */
};

struct tick_context {
	struct batch batch;
	uint64_t batch_number; /* from 1 */
	struct moment now;
	int64_t tick_ns; /* when this tick began */
	int64_t woke_ns; /* when the sampler last took a CPU, perhaps from one of the target's threads */
	bool kernel_frames;
	struct engine_choice choice;

	VEC(struct pending_sample *) pending, spare; /* the spare ones keep their buffers */
	size_t unwound;                              /* how many of the pending ones are done */

	struct stopper stopper;
	int64_t spin_until_ns; /* polling for a stop is quicker than sleeping, until then */
	thread_vec dismissed;  /* let go unread while the sampler was busy, and to be sampled again */

	/* A round reads every active thread once, and takes one tick if there is time; see tick.c. */
	uint64_t round;
	int64_t round_ticks, round_ns, last_round_ticks;
	int64_t tick_span_ns;    /* the usual time from one tick to the next */
	int64_t visit_weight_ns; /* the same between visits to the thread that is being sampled */
	int64_t waited_ns;       /* when a thread was last found to have begun a wait, or 0 */

	/* See run_state.h. */
	int own_sched;          /* the sampler's own file */
	int woke_cpu;           /* that it woke on */
	int64_t switched_in_ns; /* when it did, by that CPU's clock; 0 if that was not read */
	int64_t own_cpu_ns;     /* its CPU time until then */
	int64_t contended_until_ns;
	bool stopped_queued; /* this tick has taken its one stack of a queued thread that is left to probes */
	int64_t queued, queued_before; /* how many such threads this tick has seen, and the last */
	cpu_set_t taken_cpus;          /* on which this tick has found a running thread to stop */

	/* For --stop-all. */
	bool stop_all;
	bool blocked_only; /* running threads are passed over */
	bool holding;      /* threads stay stopped until requests_release */
	int64_t hold_until_ns;
	thread_vec held;

	struct cpu_pinning pinning;
	struct priority priority;
	struct probe_schedule probes;
	bool lacks_kernel_stacks; /* they may not be read */
	thread_vec candidates;    /* for a probe */
	struct error notice;      /* why a process had to be given up */
};

void tick_context_init(struct tick_context *context, pid_t own_child);
void tick_context_deinit(struct tick_context *context);

/* To be filled, and then added to `pending` or given back to `spare`. */
struct pending_sample *tick_context_new_sample(struct tick_context *context, struct thread *thread,
					       struct purpose purpose, const struct registers *registers,
					       enum register_source source);

/* For a thread that is not stopped, and whose copy may take long. */
void copy_without_stop(struct tick_context *context, struct pending_sample *sample,
		       const struct system_call *call);

/* Gives the sink what the purpose asks for. */
void observe_stack(struct thread *thread, const struct purpose *purpose, uint32_t stack, uint8_t gil);

/* The same for a stack that cannot be read; the marker stands in for it. */
void observe_marker(struct tick_context *context, struct thread *thread, const struct purpose *purpose,
		    enum marker marker);

/* For a thread that had a CPU at the instant of a CPU sample, but has moved on since. */
void observe_unplaced(struct tick_context *context, struct thread *thread, int64_t weight_ns);

/* For one whose stop came too late to be read, which no priority would have changed. */
void observe_unstopped(struct tick_context *context, struct thread *thread, const struct purpose *purpose);

/* For the timeline alone, at this tick. */
static inline struct purpose purpose_of_state(const struct tick_context *context, enum state state)
{
	return (struct purpose){ .timed = true,
				 .observation = { .syscall = NO_SYSCALL, .state = (uint8_t)state },
				 .at = context->now };
}

static inline bool runs_python(const struct thread *thread)
{
	return stack_process_runs_python(&thread->table->stack);
}

/* Do perf events take its CPU samples? */
static inline bool is_left_to_perf(const struct tick_context *context, const struct thread *thread)
{
	return context->choice.uses_perf && !runs_python(thread);
}

static inline bool can_be_probed(const struct tick_context *context, const struct thread *thread)
{
	return context->own_sched >= 0 && cpu_pinning_may_use(&context->pinning, displaceable_cpu(thread));
}

/* Do probes take its CPU samples? */
static inline bool is_left_to_probes(const struct tick_context *context, const struct thread *thread)
{
	return thread->probed && probe_schedule_covers(&context->probes, displaceable_cpu(thread));
}

/* Call it on any sign that a thread waits or makes system calls. */
static inline void probe_from_now_on(const struct tick_context *context, struct thread *thread)
{
	thread->probed_until_ns = context->tick_ns + probe_memory_ns(context->batch.facts.rate_hz);
}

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
