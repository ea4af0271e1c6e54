#include "sampler/engine/run_state.h"

#include "base/file.h"

#include <fcntl.h>

/* The two stamps come from one reading of the clock; a switch takes longer than this. */
enum { SAME_SWITCH_NS = 500 };

/* A thread counts as contended for so many times the length of each wait, so if it waits for over 5%. */
enum { CONTENTION_MEMORY = 20 };

/* After each stop a thread waits up to this long for an idle CPU to wake, which is no contention. */
#define WAKING_NS (100 * MICROSECOND)

/* The kernel charges a running thread at least this often. */
#define KERNEL_TICK_LIMIT_NS (10 * MILLISECOND)

void run_state_open(struct tick_context *context)
{
	context->own_sched = open("/proc/thread-self/sched", O_RDONLY | O_CLOEXEC);
}

void run_state_close(struct tick_context *context)
{
	fd_release(&context->own_sched);
}

void run_state_note_waking(struct tick_context *context, int64_t now_ns)
{
	context->woke_ns = now_ns;
	context->woke_cpu = sched_getcpu();
	context->switched_in_ns = 0;
}

void run_state_read_own_switch(struct tick_context *context)
{
	struct sched_details own;
	if (context->switched_in_ns || !sched_file_read(context->own_sched, &own))
		return;
	context->switched_in_ns = own.updated_ns;
	context->own_cpu_ns = own.cpu_ns;
}

int64_t run_state_switch_delay(struct tick_context *context, int64_t due_ns)
{
	run_state_read_own_switch(context);
	int64_t since_switch_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - context->own_cpu_ns;
	return context->switched_in_ns ? MAX(clock_now() - since_switch_ns - due_ns, 0) : 0;
}

bool run_state_was_displaced(const struct tick_context *context, const struct sched_details *details)
{
	return context->switched_in_ns &&
	       llabs(context->switched_in_ns - details->updated_ns) < SAME_SWITCH_NS;
}

void run_state_note_queueing(struct tick_context *context, struct thread *thread, int64_t queued_ns)
{
	int64_t *until_ns = &thread->history.contended_until_ns;
	*until_ns = MIN(MAX(*until_ns, thread->sampled_before_ns) +
				CONTENTION_MEMORY * MIN(MAX(queued_ns - WAKING_NS, 0), SECOND),
			context->tick_ns + SECOND);
}

bool run_state_is_steady(const struct tick_context *context, const struct thread *thread)
{
	return context->tick_ns >= MAX(thread->probed_until_ns, thread->history.contended_until_ns) &&
	       !thread->blocked && thread->stop.phase == STOP_NONE && thread->timeline.open &&
	       thread->timeline.current.state == STATE_RUNNING &&
	       thread->sampled_ns - thread->active_ns <= KERNEL_TICK_LIMIT_NS;
}

static enum queueing queueing_between(const struct sched_details *before, const struct sched_details *now)
{
	enum { NEARLY_ALWAYS = 10, LEAST_TIMESLICE_NS = 500 * MICROSECOND };
	int64_t waits = now->waits - before->waits, preemptions = now->preemptions - before->preemptions;
	if (waits >= NEARLY_ALWAYS * preemptions)
		return QUEUEING_WOKEN;
	/* A thread that is preempted sooner has as a rule just yielded, or woken another. */
	return preemptions >= NEARLY_ALWAYS * waits &&
			       now->cpu_ns - before->cpu_ns >= preemptions * LEAST_TIMESLICE_NS
		       ? QUEUEING_OUT_OF_TIME
		       : QUEUEING_MIXED;
}

static bool has_cpu(const struct tick_context *context, struct thread *thread)
{
	struct run_history *history = &thread->history;
	struct sched_details now, before = history->details;
	if (!thread_read_sched(&thread->files, &now))
		return true;
	history->details = now;
	before.waits = MIN(before.waits + history->stops - history->stops_in_details, now.waits);
	history->stops_in_details = history->stops;
	if (now.waits != before.waits || now.preemptions != before.preemptions)
		history->queueing = queueing_between(&before, &now);
	if (run_state_was_displaced(context, &now))
		return true;
	/* One that is to be stopped may also have run while the sampler slept, and been displaced again. */
	if (displaceable_cpu(thread) == context->woke_cpu)
		return (!thread->probed || context->stop_all) && now.updated_ns > context->switched_in_ns;
	if (now.cpu_ns != thread->schedstat.cpu_ns)
		return true;
	int64_t lead =
		thread->schedstat.timeslices + history->uncounted_timeslices - now.waits - now.preemptions;
	history->uncounted_timeslices -= MIN(lead, 0);
	return lead > 0;
}

enum state run_state_of(struct tick_context *context, struct thread *thread)
{
	if (run_state_is_steady(context, thread))
		return STATE_RUNNING;
	context->contended_until_ns = context->tick_ns + 3 * context->tick_span_ns;
	return has_cpu(context, thread) ? STATE_RUNNING : STATE_QUEUED;
}

bool run_state_has_waited(struct thread *thread)
{
	struct sched_details before = thread->history.details;
	return !thread_read_sched(&thread->files, &thread->history.details) ||
	       (before.cpu_ns && thread->history.details.waits != before.waits);
}

bool run_state_hides_wait(struct thread *thread, bool has_switched)
{
	struct run_history *history = &thread->history;
	struct sched_details now;
	bool was_runnable = history->was_runnable;
	history->was_runnable = thread->probed && !thread->blocked;
	if (!history->was_runnable || (was_runnable && !has_switched))
		return false;
	history->was_runnable = thread_read_sched(&thread->files, &now);
	if (!history->was_runnable)
		return false;
	/* A stop that has been asked for but has yet to come makes the difference dip. */
	int64_t before = history->own_waits, own = now.waits - history->stops;
	history->own_waits = was_runnable ? MAX(before, own) : own + (thread->stop.phase == STOP_ASKED);
	return was_runnable && own > before;
}
