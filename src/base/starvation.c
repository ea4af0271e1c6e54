#include "base/starvation.h"

#include "base/clock.h"
#include "base/worker.h"

#include <sched.h>
#include <unistd.h>

static bool wait_a_period(struct starvation_guard *guard)
{
	/* Each waking costs an idle service some of its budget. */
	while (!guard->ending && !guard->is_needed)
		sem_wait(&guard->changed);
	struct timespec until = timespec_of(clock_read(CLOCK_REALTIME) + guard->rule->period_ns);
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
		bool is_real_time = worker_real_time_level(guard->tid) > 0;
		bool runnable = is_real_time == guard->rule->of_real_time && worker_is_runnable(guard->tid);
		if (was_runnable && runnable && used_ns - before_ns < guard->rule->least_cpu_ns)
			guard->has_acted |= guard->rule->remedy(guard->tid);
		was_runnable = runnable;
		before_ns = used_ns;
	}
	return NULL;
}

void starvation_guard_start(struct starvation_guard *guard, const struct starvation_rule *rule)
{
	guard->is_needed = true;
	if (guard->started)
		sem_post(&guard->changed);
	if (guard->started || pthread_getcpuclockid(pthread_self(), &guard->clock))
		return;
	guard->tid = gettid();
	guard->rule = rule;
	guard->ending = false;
	sem_init(&guard->changed, 0, 0);
	guard->started = worker_start(&guard->thread, watch, guard, &(struct error){ 0 });
	if (!guard->started)
		return;
	if (rule->of_real_time)
		pthread_setschedparam(guard->thread, SCHED_OTHER, &(struct sched_param){ 0 });
	pthread_setname_np(guard->thread, "pidprof guard");
}

void starvation_guard_stop(struct starvation_guard *guard)
{
	if (!guard->started)
		return;
	guard->ending = true;
	sem_post(&guard->changed);
	worker_join(guard->thread);
	sem_destroy(&guard->changed);
	guard->started = false;
}
