#include "sampler/tick.h"

#include "base/clock.h"

/* How long stopped threads are kept waiting for one that cannot get a CPU. */
#define HOLD_LIMIT_NS (10 * MILLISECOND)

#define VISIT_LIMIT_NS (100 * MICROSECOND)

/* A thread asked in an earlier tick has run none of its own code since, so nothing need wait for it. */
static bool awaiting(const struct observer *observer)
{
	return observer_awaited(observer, observer->now.tick);
}

/* A stop usually comes sooner than the sampler could sleep and wake again. */
static void spin(struct observer *observer)
{
	do
		observer_collect(observer);
	while (awaiting(observer) && clock_now() < observer->spin_until_ns);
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
	if (sigtimedwait(&signals, NULL, &timeout) == SIGCHLD && observer->held.count)
		stopper_reap(&observer->stopper);
}

static void await_stops(struct observer *observer, int64_t deadline_ns)
{
	for (spin(observer); awaiting(observer) && clock_now() < deadline_ns; observer_collect(observer))
		sleep_until(observer, deadline_ns, 0);
}

static void plan_visits(struct observer *observer, const roster_vec *rosters)
{
	observer->visits.count = 0;
	vec_each (roster, rosters)
		vec_each (thread, &(*roster)->warm)
			if (!(*roster)->abandoned && observer->now.tick < (*thread)->skids_until_tick &&
			    roster_read_stat(*thread, &(struct thread_stat){ 0 }))
				vec_push(&observer->visits, *thread);
	if (!observer->visits.count)
		seat_leave(&observer->seat);
}

/* Collecting between looks keeps a stopped thread from waiting for the rest of the list. */
static void look_at_all(struct observer *observer, const roster_vec *rosters)
{
	enum { SNAPSHOT_BACKLOG = 64 };
	vec_each (roster, rosters) {
		vec_each (thread, &(*roster)->warm) {
			if ((*roster)->abandoned)
				break;
			if (!(*thread)->visited)
				observer_look(observer, *thread);
			(*thread)->visited = false;
			if (observer->holding)
				continue;
			if (observer->taken.count >= SNAPSHOT_BACKLOG)
				resolve_all(observer);
			else
				observer_collect(observer);
		}
	}
}

/* The sampler's own CPU comes first. The others take turns, since the time may run out. */
static int compare_cpus(const void *left, const void *right, void *context)
{
	const int *here = context, shuffle = here[1];
	int a = (*(struct thread *const *)left)->cpu, b = (*(struct thread *const *)right)->cpu;
	return COMPARE(a == *here ? -1 : a ^ shuffle, b == *here ? -1 : b ^ shuffle);
}

static void visit_cpus(struct observer *observer, int64_t deadline_ns)
{
	thread_vec *visits = &observer->visits;
	int here = sched_getcpu();
	if (!visits->count)
		return;
	qsort_r(visits->items, visits->count, sizeof(struct thread *), compare_cpus,
		(int[]){ here, (int)(observer->now.tick % CPU_SETSIZE) });
	for (size_t at = 0; at < visits->count;) {
		int cpu = visits->items[at]->cpu;
		/* The tick's own timer has done for this CPU what a nap does for the others. */
		if ((at || cpu != here) && (!at || clock_now() < deadline_ns) &&
		    seat_take(&observer->seat, cpu))
			observer->woke_ns = clock_now();
		for (; at < visits->count && visits->items[at]->cpu == cpu; at++) {
			observer_look(observer, visits->items[at]);
			visits->items[at]->visited = true;
			observer_collect(observer);
		}
		await_stops(observer, clock_now() + VISIT_LIMIT_NS);
	}
}

void tick_each(struct observer *observer, const roster_vec *rosters, int64_t period_ns)
{
	plan_visits(observer, rosters);
	visit_cpus(observer, observer->tick_ns + period_ns / 2);
	look_at_all(observer, rosters);
	resolve_all(observer);
}

void tick_all_at_once(struct observer *observer, const roster_vec *rosters)
{
	enum { PASS_LIMIT = 4 };
	observer->blocked_only = true;
	look_at_all(observer, rosters);
	resolve_all(observer);
	observer->blocked_only = false;

	/* With one instant for all, only one CPU's thread can be spared the skid: they take turns. */
	plan_visits(observer, rosters);
	const thread_vec *visits = &observer->visits;
	if (visits->count &&
	    seat_take(&observer->seat, visits->items[(size_t)observer->now.tick % visits->count]->cpu))
		observer->woke_ns = clock_now();

	/* A thread may wake another before it stops, so go round until a pass finds nothing new. */
	observer->holding = true;
	int64_t deadline_ns = clock_now() + HOLD_LIMIT_NS;
	for (int pass = 0; pass < PASS_LIMIT; pass++) {
		size_t before = observer->stopper.traced.count + observer->taken.count;
		look_at_all(observer, rosters);
		if (pass && observer->stopper.traced.count + observer->taken.count == before)
			break;
		await_stops(observer, deadline_ns);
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
