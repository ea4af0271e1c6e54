#include "base/starvation.h"

#include "base/clock.h"
#include "base/worker.h"

#include <sched.h>
#include <unistd.h>

#define PERIOD_NS (50 * MILLISECOND)
#define LEAST_CPU_NS (PERIOD_NS / 8)

static bool wait_a_period(struct starvation_guard *guard)
{
	/* A real-time thread needs no guard, and each waking costs an idle service some of its budget. */
	while (!guard->ending && !guard->is_needed)
		sem_wait(&guard->changed);
	struct timespec until = timespec_of(clock_read(CLOCK_REALTIME) + PERIOD_NS);
	while (!guard->ending && sem_timedwait(&guard->changed, &until) == 0)
		continue;
	return !guard->ending;
}

static void *watch(void *argument)
{
	struct starvation_guard *guard = argument;
	bool was_runnable = false;
	for (int64_t before_ns = 0; wait_a_period(guard);) {
		int64_t used_ns = clock_read(guard->clock);
		bool runnable =
			sched_getscheduler(guard->tid) != SCHED_FIFO && worker_is_runnable(guard->tid);
		if (was_runnable && runnable && used_ns - before_ns < LEAST_CPU_NS)
			guard->promote(guard->tid);
		was_runnable = runnable;
		before_ns = used_ns;
	}
	return NULL;
}

void starvation_guard_start(struct starvation_guard *guard, bool (*promote)(pid_t tid))
{
	guard->is_needed = true;
	if (guard->started)
		sem_post(&guard->changed);
	if (guard->started || pthread_getcpuclockid(pthread_self(), &guard->clock))
		return;
	guard->tid = gettid();
	guard->promote = promote;
	guard->ending = false;
	sem_init(&guard->changed, 0, 0);
	guard->started = worker_start(&guard->thread, watch, guard, &(struct error){ 0 });
	if (guard->started)
		pthread_setname_np(guard->thread, "pidprof guard");
}

void starvation_guard_stop(struct starvation_guard *guard)
{
	if (!guard->started)
		return;
	guard->ending = true;
	sem_post(&guard->changed);
	pthread_join(guard->thread, NULL);
	sem_destroy(&guard->changed);
	guard->started = false;
}
