#include "ptrace/stopper.h"

#include "base/clock.h"
#include "base/file.h"
#include "proc/field.h"
#include "ptrace/arrival.h"
#include "ptrace/busy_period.h"
#include "ptrace/rerun.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>

/* A core dump begins by dropping any request to stop, and takes about this long to get that far. */
#define STAT_FRESH_NS (30 * MICROSECOND)

#define PATIENCE_NS (250 * MILLISECOND)
#define STEP_WAIT_NS (2 * SECOND)
#define LONG_PATIENCE_NS (10 * SECOND)

enum { MANY_THREADS = 16 };

/* Of all stoppers. */
static _Atomic int stops_under_way;
static _Atomic bool winding_down;

/* How long the tracer has waited for a CPU, in all. */
static int64_t own_queued_ns(struct stopper *stopper)
{
	char text[72] = "";
	if (stopper->schedstat < 0)
		stopper->schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	const char *second =
		pread(stopper->schedstat, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
	return second ? strtoll(second, NULL, 10) : 0;
}

void stopper_sleep(struct stopper *stopper, int64_t limit_ns, int other_signal)
{
	sigset_t signals;
	sigemptyset(&signals);
	if (other_signal)
		sigaddset(&signals, other_signal);
	if (stopper->traced.count)
		sigaddset(&signals, SIGCHLD);
	/* A brief sleep counts as part of the pause, which spares a stopped thread these reads. */
	bool measures = stopper->traced.count && limit_ns > BRIEF_NS;
	int64_t queued_ns = measures ? own_queued_ns(stopper) : 0, began_ns = clock_now();
	struct timespec timeout = timespec_of(limit_ns);
	siginfo_t info;
	int signal = sigtimedwait(&signals, &info, &timeout);
	bool was_suspended = signal < 0 && errno == EINTR;
	int64_t slept_ns = clock_now() - began_ns;
	if (measures && slept_ns > BRIEF_NS && !was_suspended)
		arrivals_rule_out(stopper, slept_ns - (own_queued_ns(stopper) - queued_ns));
	/* No later signal tells of these deaths. Reaping takes a system call for each traced thread, so with
	 * many it waits until stops cease to come. */
	if (signal == SIGCHLD && (stopper->traced.count < MANY_THREADS || info.si_code == SI_TIMER ||
				  !busy_period_set_alarm(&stopper->busy, clock_now() + MILLISECOND)))
		arrivals_reap(stopper);
}

void stopper_init(struct stopper *stopper, enum stop_risk tolerated, pid_t own_child)
{
	*stopper = (struct stopper){ .tolerated = tolerated, .own_child = own_child, .schedstat = -1 };
	busy_period_install_handler();
}

void stopper_deinit(struct stopper *stopper)
{
	vec_each (stop, &stopper->traced)
		(*stop)->phase = STOP_NONE;
	stops_under_way -= (int)stopper->traced.count;
	vec_deinit(&stopper->traced);
	fd_release(&stopper->schedstat);
	busy_period_deinit(&stopper->busy);
}

static void forget(struct stopper *stopper, struct stop *stop)
{
	stop->phase = STOP_NONE;
	stops_under_way--;
	vec_each (traced, &stopper->traced)
		if (*traced == stop)
			*traced = stopper->traced.items[--stopper->traced.count];
}

/* The stop is listed first: the handler may be the only one to hear that this very thread has died. */
static bool seize(struct stopper *stopper, struct stop *stop)
{
	bool has_others = stopper->traced.count;
	vec_push(&stopper->traced, stop);
	if (has_others)
		busy_period_begin_seizing(stopper);
	bool seized = ptrace(PTRACE_SEIZE, stop->tid, 0, 0) == 0;
	if (has_others)
		busy_period_end_seizing();
	return seized;
}

static bool is_known_stoppable(const struct thread_files *thread)
{
	return clock_now() - thread->stoppable_ns < STAT_FRESH_NS;
}

bool stopper_ask(struct stopper *stopper, struct stop *stop, struct thread_files *thread, enum stop_risk risk)
{
	struct thread_stat stat;
	if (stop->phase != STOP_NONE || risk > stopper->tolerated)
		return false;
	if (!thread->stoppable_ns && !(thread_read_stat(thread, &stat) && thread_is_stoppable(&stat)))
		return false;
	stops_under_way++;
	*stop = (struct stop){ .pid = thread->process->pid, .tid = thread->tid };
	if (winding_down || !seize(stopper, stop)) {
		forget(stopper, stop);
		return false;
	}
	/* A traced thread stops for a fatal signal first, so one that is not dumping core now will not start.
	 */
	bool dying = !is_known_stoppable(thread) && thread_read_stat(thread, &stat) && stat.exiting;
	stop->phase = dying ? STOP_UNWANTED : STOP_ASKED;
	stop->asked_ns = stop->began_ns = clock_now();
	/* If this fails the thread has died or changed its id, which polling finds out. */
	stopper_ask_again(stop);
	return !dying;
}

void stopper_ask_again(const struct stop *stop)
{
	if (stop->phase == STOP_ASKED && !stop->rerun && stop_is_traced(stop))
		ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0);
}

/* A thread that calls exec takes over the main thread's id, and is still traced under that. */
static void follow_vanished(struct stopper *stopper, struct stop *stop)
{
	if (stop->tid != stop->pid && ptrace(PTRACE_INTERRUPT, stop->pid, 0, 0) == 0) {
		bool followed = false;
		vec_each (other, &stopper->traced)
			followed |= (*other)->tid == stop->pid && stop_is_traced(*other);
		if (!followed) {
			stop->tid = stop->pid;
			stop->phase = STOP_UNWANTED;
			return;
		}
	}
	forget(stopper, stop);
}

/* True if the caller is to hear of the thread. */
static bool advance(struct stopper *stopper, struct stop *stop)
{
	siginfo_t info;
	int64_t now_ns = clock_now();
	bool wanted = stop->phase == STOP_ASKED;
	if (!stop_is_traced(stop)) {
		forget(stopper, stop);
		return wanted && stop->dismissed_ns;
	}
	if (!arrival_peek(stop->tid, &info)) {
		follow_vanished(stopper, stop);
		return false;
	}
	if (stop_event_of(info.si_code, info.si_status) == EVENT_EXIT) {
		arrival_reap(stopper, stop);
		forget(stopper, stop);
		return false;
	}
	if (!arrival_take(stop, &info)) {
		stop->began_ns = now_ns;
		return false;
	}
	if (wanted)
		stop->phase = STOP_HELD;
	else
		stopper_release(stopper, stop);
	return wanted;
}

void stopper_tend(struct stopper *stopper)
{
	arrivals_reap(stopper);
	while (stopper_poll(stopper))
		continue;
}

struct stop *stopper_poll(struct stopper *stopper)
{
	stopper->busy.postponed = false;
	/* Backwards, because forgetting a stop moves the last one into its place. */
	for (size_t i = stopper->traced.count; i--;) {
		struct stop *stop = stopper->traced.items[i];
		if (stop->phase != STOP_HELD && advance(stopper, stop))
			return stop;
	}
	return NULL;
}

static int await_step(struct stopper *stopper, const struct stop *stop)
{
	for (int64_t deadline_ns = clock_now() + STEP_WAIT_NS; clock_now() < deadline_ns;) {
		siginfo_t info;
		if (!arrival_peek(stop->tid, &info) || info.si_pid)
			return info.si_code == CLD_TRAPPED ? info.si_status : 0;
		stopper_sleep(stopper, MILLISECOND, 0);
	}
	return 0;
}

int stopper_step(struct stopper *stopper, const struct stop *stop, int request)
{
	return ptrace((enum __ptrace_request)request, stop->tid, 0, 0) ? 0 : await_step(stopper, stop);
}

void stopper_replay(struct stopper *stopper, struct stop *stop)
{
	for (bool under_way = rerun_begin(stop, RERUN_REPLAY_ENTERING); under_way;) {
		int status = await_step(stopper, stop);
		if (!status) {
			stop->phase = STOP_UNWANTED;
			return;
		}
		if (status == SYSCALL_TRAP)
			rerun_take_call_stop(stop);
		else
			under_way = !rerun_take_stop(stop, status);
	}
}

int64_t stopper_release(struct stopper *stopper, struct stop *stop)
{
	if (arrival_detach(stop))
		forget(stopper, stop);
	else
		stop->phase = STOP_UNWANTED; /* killed while held: it still has to be reaped */
	return clock_now() - stop->began_ns;
}

static bool waits_for_cpu_under_filter(pid_t tid)
{
	char state[2];
	return proc_read_field(tid, "status", "\nState:\t", state, sizeof state) && *state == 'R' &&
	       thread_has_filter(tid);
}

/* A request outlives its tracer, and nobody would then repair the call: under seccomp that can be fatal. */
int64_t stopper_patience(const struct stopper *stopper, bool for_reruns)
{
	int64_t patience_ns = 0;
	vec_each (each, &stopper->traced) {
		const struct stop *stop = *each;
		if (stop->phase != STOP_ASKED || (stop_is_rerunning_call(stop) && !for_reruns))
			continue;
		if (stop->rerun || waits_for_cpu_under_filter(stop->tid))
			return LONG_PATIENCE_NS;
		patience_ns = PATIENCE_NS;
	}
	return patience_ns;
}

/* A dismissed stop is over already, and after an exec its id may be another traced thread's. */
static void release_if_held(struct stopper *stopper, struct stop *stop, int64_t *longest_ns)
{
	if (stop->phase != STOP_HELD)
		return;
	int64_t pause_ns = stopper_release(stopper, stop);
	*longest_ns = MAX(*longest_ns, pause_ns);
}

int64_t stopper_drain(struct stopper *stopper, bool for_reruns)
{
	int64_t longest_ns = 0;
	/* Backwards, so that the threads that were asked last, which are the busy ones, go first. */
	for (size_t i = stopper->traced.count; i--;)
		release_if_held(stopper, stopper->traced.items[i], &longest_ns);
	for (int64_t began_ns = clock_now();; stopper_sleep(stopper, MILLISECOND, 0)) {
		for (struct stop *stop; (stop = stopper_poll(stopper));)
			release_if_held(stopper, stop, &longest_ns);
		if (clock_now() - began_ns >= stopper_patience(stopper, for_reruns))
			return longest_ns;
	}
}

void stoppers_wind_down(void)
{
	const struct timespec nap = timespec_of(BRIEF_NS);
	winding_down = true;
	for (int64_t deadline_ns = clock_now() + PATIENCE_NS; stops_under_way && clock_now() < deadline_ns;)
		nanosleep(&nap, NULL);
}
