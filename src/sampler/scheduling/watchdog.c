#include "sampler/scheduling/watchdog.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"

#include <sys/timerfd.h>

/* Longer than an ordinary thread waits for its turn. */
#define GRACE_NS (10 * MILLISECOND)
#define PROOF_NS MILLISECOND

static void set_timer(const struct seat_guard *guard, int64_t ns)
{
	timerfd_settime(guard->timer, TFD_TIMER_ABSTIME, &(struct itimerspec){ .it_value = timespec_of(ns) },
			NULL);
}

/* A sampler that is only busy, or whose virtual CPU has stalled, is running again by now. */
static bool is_starved(const struct seat_guard *guard)
{
	clockid_t clock;
	if (pthread_getcpuclockid(guard->sampler, &clock))
		return false;
	int64_t used_ns = clock_read(clock);
	struct timespec nap = timespec_of(PROOF_NS);
	nanosleep(&nap, NULL);
	return clock_read(clock) == used_ns && clock_now() >= guard->expected_ns + GRACE_NS;
}

static void *keep_guard(void *argument)
{
	struct seat_guard *guard = argument;
	pthread_setname_np(pthread_self(), "pidprof guard");
	for (uint64_t expiries; !guard->ending;) {
		if (read(guard->timer, &expiries, sizeof expiries) < 0 || guard->ending)
			continue;
		cpu_set_t cpus = guard->allowed;
		if (is_starved(guard)) {
			/* Only a set without its CPU moves a thread that is already waiting. */
			guard->starved_cpu = guard->cpu;
			CPU_CLR((size_t)guard->starved_cpu, &cpus);
			guard->freed_ns = clock_now();
		}
		/* Before, so that the sampler knows when it runs; after, in case it has sat down in between.
		 */
		guard->unpinned = true;
		pthread_setaffinity_np(guard->sampler, sizeof cpus, &cpus);
		guard->unpinned = true;
	}
	return NULL;
}

bool seat_guard_start(struct seat_guard *guard, const cpu_set_t *allowed)
{
	if (guard->started)
		return true;
	guard->sampler = pthread_self();
	guard->allowed = *allowed;
	guard->ending = false;
	guard->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	guard->started =
		guard->timer >= 0 && worker_start(&guard->thread, keep_guard, guard, &(struct error){ 0 });
	if (!guard->started)
		fd_release(&guard->timer);
	return guard->started;
}

void seat_guard_stop(struct seat_guard *guard)
{
	if (!guard->started)
		return;
	guard->ending = true;
	set_timer(guard, 1);
	pthread_join(guard->thread, NULL);
	fd_release(&guard->timer);
	guard->started = false;
}

void seat_guard_expect(struct seat_guard *guard, int cpu, int64_t ns)
{
	guard->cpu = cpu;
	guard->expected_ns = ns;
	set_timer(guard, ns + GRACE_NS);
}

void seat_guard_relax(struct seat_guard *guard)
{
	set_timer(guard, 0);
}
