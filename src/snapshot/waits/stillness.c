#include "snapshot/waits/stillness.h"

/* For all threads together to be back in their calls, after a stop or between two tries for the GIL. */
#define PATIENCE_NS (20 * MILLISECOND)
#define NAP_NS (200 * MICROSECOND)

static bool awaits_gil(const struct waiter *waiter)
{
	return waiter->seen->observation.gil == GIL_WANTED;
}

/* The GIL's waiters use two futexes in turn. */
static bool is_same_call(const struct waiter *waiter, const struct system_call *call,
			 const struct registers *registers)
{
	const struct seen_thread *seen = waiter->seen;
	return registers->value[REGISTER_SP] == seen->registers.value[REGISTER_SP] &&
	       (call->number == seen->call.number || call->kind == CALL_restart_syscall) &&
	       (awaits_gil(waiter) ||
		memcmp(call->arguments, seen->call.arguments, sizeof call->arguments) == 0);
}

/* A thread that has been woken keeps its totals until it runs, so it must be seen asleep between two
 * readings. */
static enum thread_activity read_still(const struct waiter *waiter, struct schedstat *totals)
{
	scoped(thread_files_deinit) struct thread_files files;
	thread_files_init(&files, waiter->live, waiter->thread->tid);
	struct system_call call;
	struct registers registers;
	struct schedstat after;
	if (!thread_read_schedstat(&files, totals))
		return THREAD_GONE;
	enum thread_activity activity = thread_locate(&files, &call, &registers);
	if (activity != THREAD_BLOCKED)
		return activity;
	if (!is_same_call(waiter, &call, &registers))
		return THREAD_GONE;
	return thread_read_schedstat(&files, &after) && schedstat_equal(totals, &after) ? THREAD_BLOCKED
											: THREAD_RUNNABLE;
}

/*
 * The GIL's waiters wake every few milliseconds, and are read last. One that is seen waiting while the GIL's
 * holder is still can do nothing for as long as that lasts.
 */
void stillness_begin(struct inquiry *inquiry)
{
	int64_t deadline_ns = clock_now() + PATIENCE_NS;
	const struct timespec nap = timespec_of(NAP_NS);
	for (int of_gil = 0; of_gil < 2; of_gil++) {
		vec_each (waiter, &inquiry->waiters) {
			if (!waiter_is_blocked(waiter) || awaits_gil(waiter) != of_gil)
				continue;
			enum thread_activity activity;
			while ((activity = read_still(waiter, &waiter->totals)) == THREAD_RUNNABLE &&
			       clock_now() < deadline_ns)
				nanosleep(&nap, NULL);
			waiter->was_in_call = activity == THREAD_BLOCKED;
		}
	}
}

bool stillness_holds(const struct waiter *waiter)
{
	struct schedstat totals;
	return waiter->was_in_call && (awaits_gil(waiter) || (read_still(waiter, &totals) == THREAD_BLOCKED &&
							      schedstat_equal(&totals, &waiter->totals)));
}
