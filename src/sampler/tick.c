#include "sampler/tick.h"

#include "base/clock.h"

/* How long stopped threads are kept waiting for one that cannot get a CPU. */
#define HOLD_LIMIT_NS (10 * MILLISECOND)

/* A stop usually comes sooner than the sampler could sleep and wake again. */
static void spin(struct observer *observer)
{
	do
		observer_collect(observer);
	while (observer_awaited(observer) && clock_now() < observer->spin_until_ns);
}

static void resolve_all(struct observer *observer)
{
	do
		spin(observer);
	while (observer_resolve_one(observer));
}

static void sleep_until(const struct observer *observer, int64_t deadline_ns, int other_signal)
{
	sigset_t signals;
	sigemptyset(&signals);
	if (other_signal)
		sigaddset(&signals, other_signal);
	if (observer->stopper.traced.count)
		sigaddset(&signals, SIGCHLD);
	struct timespec timeout = timespec_of(deadline_ns - clock_now());
	sigtimedwait(&signals, NULL, &timeout);
}

/* Collecting between looks keeps a stopped thread from waiting for the rest of the list. */
static void look_at_all(struct observer *observer, const roster_vec *rosters)
{
	enum { SNAPSHOT_BACKLOG = 64 };
	vec_each (roster, rosters) {
		vec_each (thread, &(*roster)->warm) {
			if (!(*roster)->abandoned)
				observer_look(observer, *thread);
			if (observer->holding)
				continue;
			if (observer->taken.count >= SNAPSHOT_BACKLOG)
				resolve_all(observer);
			else if (observer->stopper.traced.count)
				observer_collect(observer);
		}
	}
}

void tick_each(struct observer *observer, const roster_vec *rosters)
{
	look_at_all(observer, rosters);
	resolve_all(observer);
}

void tick_all_at_once(struct observer *observer, const roster_vec *rosters)
{
	enum { PASS_LIMIT = 4 };
	observer->blocked_only = true;
	tick_each(observer, rosters);
	observer->blocked_only = false;

	/* A thread may wake another before it stops, so go round until a pass finds nothing new. */
	observer->holding = true;
	int64_t deadline_ns = clock_now() + HOLD_LIMIT_NS;
	for (int pass = 0; pass < PASS_LIMIT; pass++) {
		size_t before = observer->stopper.traced.count + observer->taken.count;
		look_at_all(observer, rosters);
		if (pass && observer->stopper.traced.count + observer->taken.count == before)
			break;
		for (spin(observer); observer_awaited(observer) && clock_now() < deadline_ns;
		     observer_collect(observer))
			sleep_until(observer, MIN(deadline_ns, clock_now() + MILLISECOND), 0);
	}
	observer_release(observer);
	resolve_all(observer);
}

void tick_wait(struct observer *observer, int64_t deadline_ns)
{
	sleep_until(observer, deadline_ns, SIGNAL_WAKE);
	if (observer->stopper.traced.count)
		resolve_all(observer);
}
