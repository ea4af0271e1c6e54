#include "sampler/engine/tick.h"

#include "base/clock.h"
#include "sampler/engine/sample_thread.h"
#include "sampler/engine/stop_request.h"

/* How long stopped threads are kept waiting for one that cannot get a CPU, or for a long list. */
#define HOLD_LIMIT_NS (10 * MILLISECOND)

#define VISIT_LIMIT_NS (100 * MICROSECOND)
#define SEATED_WAIT_LIMIT_NS (2 * MILLISECOND)

/* A thread asked in an earlier tick has run none of its own code since, so nothing need wait for it. */
static bool awaiting(const struct observer *observer)
{
	return requests_awaited(observer, observer->now.tick);
}

/* A stop usually comes sooner than the sampler could sleep and wake again. */
static void spin(struct observer *observer)
{
	do
		requests_collect(observer);
	while (awaiting(observer) && clock_now() < observer->spin_until_ns);
}

static void count(struct observer *observer, struct snapshot *snapshot)
{
	const word_vec *raw = &observer->resolver.raw;
	struct tally *tally = &snapshot->thread->tally;
	snapshot->observation.stack =
		table_intern(&observer->batch.stacks, raw->items, raw->count * sizeof *raw->items);
	snapshot->observation.gil = (uint8_t)snapshot->python.gil;
	tally_observe(tally, snapshot->observation, snapshot->at);
	if (snapshot->later_at.tick)
		tally_observe(tally,
			      (struct observation){ snapshot->observation.stack, NO_SYSCALL,
						    (uint8_t)snapshot->later_state,
						    snapshot->observation.gil },
			      snapshot->later_at);
}

/* Unwinds one snapshot and counts it. False if there was none. */
static bool resolve_one(struct observer *observer)
{
	if (observer->resolved == observer->taken.count) {
		observer->resolved = observer->taken.count = 0;
		return false;
	}
	struct snapshot *snapshot = observer->taken.items[observer->resolved++];
	struct thread *thread = snapshot->thread;
	observer_begin_busy(observer);
	enum resolution resolution = snapshot_resolve(snapshot, &observer->resolver);
	if (snapshot->in_place || snapshot->begins_watch)
		wait_watch_note_returns(&thread->wait, &observer->resolver.native, &snapshot->stack);
	/* A better observation of the same moment will replace this one before it has any weight. */
	count(observer, snapshot);
	observer_end_busy(observer);
	struct request again = { .at = snapshot->at,
				 .for_registers = true,
				 .blocked = snapshot->observation };
	vec_push(&observer->spare, snapshot);
	if (resolution == RESOLVED || thread->stop.phase != STOP_NONE || thread->retries++ >= RETRY_LIMIT)
		return true;
	if (resolution == RESOLVED_TAKE_AGAIN) {
		thread->turns_at_stop = 0;
		thread->resting = false;
		look_at(observer, thread);
	} else if (roster_read_schedstat(thread, observer->tick_ns) &&
		   schedstat_equal(&thread->schedstat, &thread->rested)) {
		request_stop(observer, thread, again);
	}
	return true;
}

/* False if no thread was waiting for that. */
static bool look_at_dismissed(struct observer *observer)
{
	if (!observer->dismissed.count)
		return false;
	struct thread *thread = observer->dismissed.items[--observer->dismissed.count];
	thread->resting = false;
	if (thread->stop.phase == STOP_NONE && thread->retries++ < RETRY_LIMIT)
		look_at(observer, thread);
	return true;
}

static void resolve_all(struct observer *observer)
{
	do
		spin(observer);
	while (resolve_one(observer) || look_at_dismissed(observer));
}

static void sleep_until(struct observer *observer, int64_t deadline_ns, int other_signal)
{
	/* The guard acts only after the deadline, and a stop that comes sooner must not wait for that. */
	if (observer->stopper.traced.count && deadline_ns - clock_now() > SEATED_WAIT_LIMIT_NS)
		seat_leave(&observer->seat);
	seat_keep_until(&observer->seat, deadline_ns);
	stopper_sleep(&observer->stopper, deadline_ns - clock_now(), other_signal);
}

static void await_stops(struct observer *observer, int64_t deadline_ns)
{
	for (spin(observer); awaiting(observer) && clock_now() < deadline_ns; requests_collect(observer))
		sleep_until(observer, deadline_ns, 0);
}

static bool may_visit(struct thread *thread)
{
	if (roster_read_stat(thread, &(struct thread_stat){ 0 }) && thread->cpu != NO_CPU)
		return true;
	thread->skids_until_tick = 0;
	return false;
}

static void plan_visits(struct observer *observer, const roster_vec *rosters)
{
	observer->visits.count = 0;
	observer_begin_busy(observer);
	vec_each (roster, rosters)
		vec_each (thread, &(*roster)->warm)
			if (!(*roster)->abandoned && observer->now.tick < (*thread)->skids_until_tick &&
			    may_visit(*thread))
				vec_push(&observer->visits, *thread);
	observer_end_busy(observer);
	if (!observer->visits.count)
		seat_leave(&observer->seat);
}

/* Those that will be visited are left until then. */
static void prepare_all(struct observer *observer, const roster_vec *rosters, bool with_visits)
{
	observer_begin_busy(observer);
	vec_each (roster, rosters)
		vec_each (thread, &(*roster)->warm)
			if (!with_visits || observer->now.tick >= (*thread)->skids_until_tick)
				look_prepare(observer, *thread);
	observer_end_busy(observer);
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
				look_at(observer, *thread);
			(*thread)->visited = false;
			if (observer->holding && clock_now() < observer->hold_until_ns)
				continue;
			if (observer->holding)
				requests_release(observer);
			if (observer->taken.count >= SNAPSHOT_BACKLOG)
				resolve_all(observer);
			else
				requests_collect(observer);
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
		    seat_take(&observer->seat, cpu, 1))
			observer->woke_ns = clock_now();
		for (size_t i = at; i < visits->count && visits->items[i]->cpu == cpu; i++)
			look_prepare(observer, visits->items[i]);
		for (; at < visits->count && visits->items[at]->cpu == cpu; at++) {
			look_at(observer, visits->items[at]);
			visits->items[at]->visited = true;
			requests_collect(observer);
		}
		await_stops(observer, clock_now() + VISIT_LIMIT_NS);
	}
}

void tick_each(struct observer *observer, const roster_vec *rosters, int64_t period_ns)
{
	plan_visits(observer, rosters);
	prepare_all(observer, rosters, true);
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
	    seat_take(&observer->seat, visits->items[(size_t)observer->now.tick % visits->count]->cpu, 1))
		observer->woke_ns = clock_now();

	/* A thread may wake another before it stops, so go round until a pass finds nothing new. */
	prepare_all(observer, rosters, false);
	priority_set_urgent(&observer->priority, true);
	observer->holding = true;
	observer->hold_until_ns = clock_now() + HOLD_LIMIT_NS;
	for (int pass = 0; pass < PASS_LIMIT && observer->holding; pass++) {
		size_t before = observer->stopper.traced.count + observer->taken.count;
		look_at_all(observer, rosters);
		if (pass && observer->stopper.traced.count + observer->taken.count == before)
			break;
		await_stops(observer, observer->hold_until_ns);
	}
	requests_release(observer);
	resolve_all(observer);
}

void tick_newcomers(struct observer *observer, const roster_vec *rosters)
{
	vec_each (roster, rosters) {
		vec_each (thread, &(*roster)->warm) {
			if ((*thread)->looked_ns || (*roster)->abandoned)
				continue;
			look_at(observer, *thread);
			resolve_all(observer);
		}
	}
}

void tick_wait(struct observer *observer, int64_t deadline_ns)
{
	sleep_until(observer, deadline_ns, SIGNAL_WAKE);
	if (observer->stopper.traced.count)
		resolve_all(observer);
}
