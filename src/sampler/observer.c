#include "sampler/observer.h"

#include "base/clock.h"
#include "target/access.h"

#include <sys/syscall.h>

enum { RETRY_LIMIT = 4, SKID_MEMORY_TICKS = 200 };

#define SPIN_NS (50 * MICROSECOND)
#define HOT_NS SECOND
#define TAKEN_OVER_NS (200 * MILLISECOND)

void observer_init(struct observer *observer, pid_t own_child)
{
	*observer = (struct observer){ .batch = EMPTY_BATCH };
	stopper_init(&observer->stopper, own_child);
	resolver_init(&observer->resolver);
	seat_init(&observer->seat);
}

void observer_deinit(struct observer *observer)
{
	for (size_t i = observer->resolved; i < observer->taken.count; i++)
		vec_push(&observer->spare, observer->taken.items[i]);
	vec_each (snapshot, &observer->spare) {
		snapshot_deinit(*snapshot);
		free(*snapshot);
	}
	vec_deinit(&observer->taken);
	vec_deinit(&observer->spare);
	vec_deinit(&observer->held);
	vec_deinit(&observer->visits);
	resolver_deinit(&observer->resolver);
	stopper_deinit(&observer->stopper);
	batch_deinit(&observer->batch);
}

static struct snapshot *begin_snapshot(struct observer *observer, struct thread *thread, struct moment at)
{
	struct snapshot *snapshot = observer->spare.count ? observer->spare.items[--observer->spare.count]
							  : allocate(1, sizeof *snapshot);
	snapshot->thread = thread;
	snapshot->at = at;
	snapshot->later_at = (struct moment){ 0 };
	return snapshot;
}

static void observe_marker(struct observer *observer, struct thread *thread, enum marker marker,
			   enum state state)
{
	struct observation observation = { batch_marker_stack(&observer->batch, marker), NO_SYSCALL,
					   (uint8_t)state, GIL_UNRELATED };
	tally_observe(&thread->tally, observation, observer->now);
}

static void rest(struct thread *thread)
{
	thread->resting = true;
	thread->rested = thread->schedstat;
}

/* A thread that is exiting, or a main thread that has exited and lingers until the others do. */
static bool retire_if_exiting(struct observer *observer, struct thread *thread, struct thread_stat *stat)
{
	if (roster_read_stat(thread, stat) && !stat->exiting)
		return false;
	tally_close(&thread->tally, observer->now);
	rest(thread);
	thread->request.answered = true;
	return true;
}

/* Another pidprof lets go within microseconds; a debugger, or a change of user, does not. */
static void note_refusal(struct observer *observer, struct thread *thread)
{
	struct roster *roster = thread->roster;
	struct thread_stat stat;
	if (retire_if_exiting(observer, thread, &stat))
		return;
	observe_marker(observer, thread, MARKER_UNSAMPLED,
		       stat.state == 'R' ? STATE_RUNNING : STATE_SLEEPING);
	if (!thread->refused_since_ns)
		thread->refused_since_ns = observer->tick_ns;
	if (observer->tick_ns - thread->refused_since_ns < TAKEN_OVER_NS)
		return;
	if (access_check_untraced(roster->process.pid, thread->files.tid, &observer->notice))
		access_explain(roster->process.pid, thread->files.tid, &observer->notice);
	roster->abandoned = true;
}

static bool ask_to_stop(struct observer *observer, struct thread *thread, struct request request)
{
	request.woke_ns = observer->woke_ns;
	request.moved_ns = observer->tick_ns;
	request.displaced = sched_getcpu() == thread->cpu;
	request.queued_ns = thread->schedstat.queued_ns;
	enum stop_answer answer = stopper_ask(&observer->stopper, &thread->stop, thread->roster->process.pid,
					      thread->files.tid);
	if (answer != STOP_COMING)
		return false;
	thread->request = request;
	thread->request.asked_ns = clock_now();
	thread->refused_since_ns = 0;
	thread->resting = false;
	if (!thread->shares_cpu && !request.displaced)
		observer->spin_until_ns = thread->request.asked_ns + SPIN_NS;
	return true;
}

/* For a thread that is runnable, but has run none of its own code since it was seen blocked. */
static void observe_waking(struct observer *observer, struct thread *thread, enum state state)
{
	const struct observation *asleep = &thread->tally.current;
	tally_observe(&thread->tally,
		      (struct observation){ asleep->stack, NO_SYSCALL, (uint8_t)state,
					    asleep->gil == GIL_HELD ? GIL_HELD : GIL_UNRELATED },
		      observer->now);
}

static void look_at_runnable(struct observer *observer, struct thread *thread)
{
	if (thread->stop.phase == STOP_ASKED && thread->request.at.tick < observer->now.tick &&
	    !thread->request.overdue_at.tick)
		thread->request.overdue_at = observer->now;
	if (thread->stop.phase != STOP_NONE || observer->blocked_only)
		return;
	enum wait_stage stage = long_wait_stage(&thread->wait, &thread->files, thread->schedstat,
						&observer->seat, thread->cpu);
	if (thread->kernel_worker)
		observe_marker(observer, thread, MARKER_KERNEL_WORKER, STATE_RUNNING);
	else if (stage != WAIT_LEFT)
		observe_waking(observer, thread, stage == WAIT_ENDING_QUEUED ? STATE_QUEUED : STATE_RUNNING);
	else if (!ask_to_stop(observer, thread, (struct request){ .at = observer->now }))
		note_refusal(observer, thread);
}

static enum state blocked_state(char letter)
{
	/* A thread on its way to a run queue looks blocked, but is runnable. */
	if (letter == 'R')
		return STATE_QUEUED;
	return letter == 'D'                    ? STATE_UNINTERRUPTIBLE
	       : letter == 'T' || letter == 't' ? STATE_STOPPED
						: STATE_SLEEPING;
}

/* Whether a thread can be stopped in a call that it entered at most `age_ns` ago. */
static bool takes_no_harm(const struct system_call *call, enum state state, int64_t age_ns)
{
	if (state != STATE_SLEEPING && state != STATE_QUEUED)
		return false;
	return syscall_ignores_stop(call) || (age_ns < FRESH_WAIT_NS && syscall_only_waits(call->number)) ||
	       (state == STATE_QUEUED && !syscall_is_repeatable(call->number));
}

/* False if the thread ran meanwhile, so that the copy is worthless. */
static bool look_at_blocked(struct observer *observer, struct thread *thread, const struct system_call *call,
			    const struct registers *registers)
{
	struct thread_stat stat;
	struct schedstat before = thread->schedstat;
	struct snapshot *snapshot = begin_snapshot(observer, thread, observer->now);
	snapshot->registers = *registers;
	snapshot_copy(snapshot, 0, call);
	bool exiting = retire_if_exiting(observer, thread, &stat);
	bool still = !exiting && roster_read_schedstat(thread, observer->tick_ns) &&
		     schedstat_equal(&before, &thread->schedstat);
	if (!still || thread->kernel_worker) {
		vec_push(&observer->spare, snapshot);
		if (still) {
			observe_marker(observer, thread, MARKER_KERNEL_WORKER, blocked_state(stat.state));
			rest(thread);
		}
		return still || exiting;
	}
	int number = call->number == SYS_restart_syscall && thread->broken_call >= 0 ? thread->broken_call
										     : call->number;
	enum state state = blocked_state(stat.state);
	if (state == STATE_QUEUED)
		number = NO_SYSCALL;
	snapshot->observation = (struct observation){ 0, (int16_t)MIN(MAX(number, NO_SYSCALL), INT16_MAX),
						      (uint8_t)state, GIL_UNRELATED };
	snapshot->in_place = true;
	snapshot->may_stop =
		stat.state == 'T' || takes_no_harm(call, state, clock_now() - thread->looked_before_ns);
	vec_push(&observer->taken, snapshot);
	long_wait_begin(&thread->wait, call->number, thread->looked_before_ns, &thread->schedstat);
	rest(thread);
	thread->refused_since_ns = 0;
	/* A stop that is still awaited has been answered for, up to now. */
	if (thread->stop.phase == STOP_ASKED) {
		if (!thread->request.answered)
			snapshot->at = thread->request.at;
		thread->request.answered = true;
	}
	return true;
}

/* False if the thread has run. One that has been woken but has had no CPU yet still has its old stack. */
static bool look_at_resting(struct observer *observer, struct thread *thread)
{
	if (!schedstat_equal(&thread->schedstat, &thread->rested))
		return false;
	if (observer->tick_ns - thread->active_ns > HOT_NS || !thread->tally.open ||
	    thread->tally.current.state == STATE_QUEUED ||
	    thread_locate(&thread->files, &(struct system_call){ 0 }, &(struct registers){ 0 }) !=
		    THREAD_RUNNABLE)
		return true;
	if (!roster_read_schedstat(thread, observer->tick_ns) ||
	    !schedstat_equal(&thread->schedstat, &thread->rested))
		return false;
	observe_waking(observer, thread, STATE_QUEUED);
	return true;
}

static bool look_once(struct observer *observer, struct thread *thread)
{
	if (!roster_read_schedstat(thread, observer->tick_ns)) {
		tally_close(&thread->tally, observer->now);
		return true;
	}
	if (thread->resting && look_at_resting(observer, thread))
		return true;
	bool was_running = !thread->resting;
	thread->resting = false;
	/* No stop without this read: interrupting a thread that is dumping core would cut the dump short. */
	struct thread_stat stat;
	if (was_running && retire_if_exiting(observer, thread, &stat))
		return true;
	struct system_call call;
	struct registers registers;
	enum whereabouts whereabouts = was_running && stat.state == 'R'
					       ? THREAD_RUNNABLE
					       : thread_locate(&thread->files, &call, &registers);
	if (whereabouts == THREAD_RUNNABLE && !was_running && retire_if_exiting(observer, thread, &stat))
		return true;
	/* A thread that has just stopped for us is not blocked. */
	if (whereabouts == THREAD_BLOCKED && thread->stop.phase != STOP_NONE) {
		enum stop_phase phase = thread->stop.phase;
		observer_collect(observer);
		if (thread->stop.phase != phase)
			return true;
	}
	if (whereabouts == THREAD_BLOCKED)
		return look_at_blocked(observer, thread, &call, &registers);
	if (whereabouts == THREAD_RUNNABLE)
		look_at_runnable(observer, thread);
	else
		note_refusal(observer, thread);
	return true;
}

void observer_look(struct observer *observer, struct thread *thread)
{
	if (thread->stop.phase == STOP_HELD)
		return;
	if (thread->looked_ns != observer->tick_ns) {
		thread->retries = 0;
		thread->looked_before_ns = thread->looked_ns;
		thread->looked_ns = observer->tick_ns;
	}
	for (int attempt = 0; attempt < RETRY_LIMIT && !look_once(observer, thread); attempt++)
		continue;
}

/*
 * The kernel adds a wait for a CPU to schedstat when the wait ends. If that is longer than the time
 * since the tick, the thread was waiting before the tick, and not merely displaced by the sampler.
 */
static void judge_runnable(struct snapshot *snapshot, int64_t arrived_ns)
{
	struct thread *thread = snapshot->thread;
	const struct request *request = &thread->request;
	roster_read_schedstat(thread, arrived_ns);
	int64_t queued = thread->schedstat.queued_ns - request->queued_ns;
	/* The move to its CPU may have cost it its turn too, unless it was only just woken from a call. */
	int64_t since_ns = stop_syscall(&thread->stop) < 0 ? request->moved_ns : request->woke_ns;
	bool was_queued = queued > clock_now() - since_ns + 5 * MICROSECOND;
	thread->shares_cpu = queued > (arrived_ns - request->asked_ns) / 2;
	snapshot->observation =
		(struct observation){ 0, NO_SYSCALL, was_queued ? STATE_QUEUED : STATE_RUNNING,
				      GIL_UNRELATED };
	if (!was_queued && stop_syscall(&thread->stop) >= 0)
		thread->skids_until_tick = request->at.tick + SKID_MEMORY_TICKS;
	snapshot->later_at = request->overdue_at;
	snapshot->later_state = thread->shares_cpu ? STATE_QUEUED : STATE_RUNNING;
}

static void copy_and_release(struct observer *observer, struct thread *thread)
{
	const struct request *request = &thread->request;
	struct snapshot *snapshot = NULL;
	if (!request->answered) {
		snapshot = begin_snapshot(observer, thread, request->at);
		stop_registers(&thread->stop, &snapshot->registers);
		struct system_call call = stop_call(&thread->stop);
		snapshot_copy(snapshot, thread->stop.user.fs_base,
			      stop_broke_wait(&thread->stop) ? &call : NULL);
	}
	stopper_release(&observer->stopper, &thread->stop);

	/* A thread that first had to get a CPU, or leave the kernel, was not paused meanwhile. */
	bool prompt = request->arrived_ns - request->asked_ns <= 2 * SPIN_NS;
	int64_t pause = clock_now() - (!prompt              ? request->arrived_ns
				       : request->displaced ? request->woke_ns
							    : request->asked_ns);
	capture_facts_add_pause(&observer->batch.facts, pause);
	bool broke_wait = stop_broke_wait(&thread->stop);
	if (broke_wait && stop_syscall(&thread->stop) != SYS_restart_syscall)
		thread->broken_call = stop_syscall(&thread->stop);
	if (!snapshot)
		return;
	snapshot->in_place = false;
	if (request->for_registers && (broke_wait || request->blocked.state == STATE_STOPPED))
		snapshot->observation = request->blocked;
	else
		judge_runnable(snapshot, request->arrived_ns);
	vec_push(&observer->taken, snapshot);
}

void observer_collect(struct observer *observer)
{
	for (struct stop *stop; (stop = stopper_poll(&observer->stopper));) {
		struct thread *thread = (struct thread *)stop;
		thread->request.arrived_ns = clock_now();
		if (observer->holding)
			vec_push(&observer->held, thread);
		else
			copy_and_release(observer, thread);
	}
}

size_t observer_awaited(const struct observer *observer, int64_t since_tick)
{
	size_t count = 0;
	vec_each (stop, &observer->stopper.traced) {
		const struct thread *thread = (const struct thread *)*stop;
		count += (*stop)->phase == STOP_ASKED && !thread->request.answered &&
			 thread->request.at.tick >= since_tick;
	}
	return count;
}

void observer_release(struct observer *observer)
{
	observer->holding = false;
	vec_each (thread, &observer->held)
		copy_and_release(observer, *thread);
	observer->held.count = 0;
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

bool observer_resolve_one(struct observer *observer)
{
	if (observer->resolved == observer->taken.count) {
		observer->resolved = observer->taken.count = 0;
		return false;
	}
	struct snapshot *snapshot = observer->taken.items[observer->resolved++];
	struct thread *thread = snapshot->thread;
	enum resolution resolution = snapshot_resolve(snapshot, &observer->resolver);
	if (snapshot->in_place)
		long_wait_note_returns(&thread->wait, &observer->resolver.native, &snapshot->stack);
	/* A better observation of the same moment will replace this one before it has any weight. */
	count(observer, snapshot);
	struct request again = { .at = snapshot->at,
				 .for_registers = true,
				 .blocked = snapshot->observation };
	vec_push(&observer->spare, snapshot);
	if (resolution == RESOLVED || thread->stop.phase != STOP_NONE || thread->retries++ >= RETRY_LIMIT)
		return true;
	if (resolution == RESOLVED_TAKE_AGAIN) {
		thread->resting = false;
		observer_look(observer, thread);
	} else if (roster_read_schedstat(thread, observer->tick_ns) &&
		   schedstat_equal(&thread->schedstat, &thread->rested)) {
		ask_to_stop(observer, thread, again);
	}
	return true;
}
