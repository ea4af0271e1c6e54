#include "sampler/scheduling/watchdog.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"

#include <sys/timerfd.h>

/* Longer than an ordinary thread waits for a CPU. */
#define GRACE_NS (10 * MILLISECOND)
#define PROOF_NS MILLISECOND

static void set_timer(const struct watchdog *watchdog, int64_t ns)
{
	timerfd_settime(watchdog->timer, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = timespec_of(ns) }, NULL);
}

/* A sampler that is only busy, or whose virtual CPU has stalled, is running again by now. One that is blocked
 * in the kernel does not lack a CPU. */
static bool is_starved(const struct watchdog *watchdog)
{
	clockid_t clock;
	if (pthread_getcpuclockid(watchdog->sampler, &clock))
		return false;
	int64_t used_ns = clock_read(clock);
	struct timespec nap = timespec_of(PROOF_NS);
	nanosleep(&nap, NULL);
	return clock_read(clock) == used_ns && clock_now() >= watchdog->expected_ns + GRACE_NS &&
	       worker_is_runnable(watchdog->sampler_tid);
}

static void *watch_sampler(void *argument)
{
	struct watchdog *watchdog = argument;
	pthread_setname_np(pthread_self(), "pidprof watch");
	for (uint64_t expiries; !watchdog->ending;) {
		if (read(watchdog->timer, &expiries, sizeof expiries) < 0 || watchdog->ending)
			continue;
		cpu_set_t cpus = watchdog->allowed;
		if (is_starved(watchdog)) {
			/* Only a set without its CPU moves a thread that is already waiting. */
			watchdog->starved_cpu = watchdog->cpu;
			CPU_CLR((size_t)watchdog->starved_cpu, &cpus);
			watchdog->freed_ns = clock_now();
		}
		/* Set before, so that the sampler knows as soon as it runs; and after, in case it pinned
		 * itself in between. */
		watchdog->unpinned = true;
		pthread_setaffinity_np(watchdog->sampler, sizeof cpus, &cpus);
		watchdog->unpinned = true;
	}
	return NULL;
}

bool watchdog_start(struct watchdog *watchdog, const cpu_set_t *allowed)
{
	if (watchdog->started)
		return true;
	watchdog->sampler = pthread_self();
	watchdog->sampler_tid = gettid();
	watchdog->allowed = *allowed;
	watchdog->ending = false;
	watchdog->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	watchdog->started = watchdog->timer >= 0 &&
			    worker_start(&watchdog->thread, watch_sampler, watchdog, &(struct error){ 0 });
	if (!watchdog->started)
		fd_release(&watchdog->timer);
	return watchdog->started;
}

void watchdog_stop(struct watchdog *watchdog)
{
	if (!watchdog->started)
		return;
	watchdog->ending = true;
	set_timer(watchdog, 1);
	worker_join(watchdog->thread);
	fd_release(&watchdog->timer);
	watchdog->started = false;
}

void watchdog_expect(struct watchdog *watchdog, int cpu, int64_t ns)
{
	watchdog->cpu = cpu;
	watchdog->expected_ns = ns;
	set_timer(watchdog, ns + GRACE_NS);
}

void watchdog_relax(struct watchdog *watchdog)
{
	set_timer(watchdog, 0);
}
