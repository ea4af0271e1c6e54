#include "ptrace/busy_period.h"

#include "ptrace/arrival.h"

#include <errno.h>

/* A stop that was long in coming may be the only sample of a long call, so it can wait for a part of that
 * time. */
#define LONGEST_GRACE_NS (2 * MILLISECOND)
enum { GRACE_PART = 4 };

/* For the SIGCHLD handler. Volatile, because glibc declares ptrace a leaf and the compiler would drop a store
 * before it. */
static _Thread_local struct stopper *volatile seizing, *volatile busy;

/* A busy tracer hears of a stop only while it has a CPU. */
static void account_busy_time(struct stopper *stopper)
{
	int64_t before_ns = stopper->busy.cpu_ns;
	stopper->busy.cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	if (!stopper->busy.postponed)
		arrivals_rule_out(stopper, stopper->busy.cpu_ns - before_ns);
}

static void dismiss_arrivals(const struct stopper *stopper)
{
	vec_each (each, &stopper->traced) {
		struct stop *stop = *each;
		siginfo_t info;
		int64_t now_ns = clock_now();
		if (stop->phase == STOP_HELD || !stop_is_traced(stop) || !arrival_peek(stop->tid, &info))
			continue;
		if (arrival_take(stop, &info) && arrival_detach(stop))
			stop->dismissed_ns = clock_now();
		else
			stop->began_ns = now_ns;
	}
}

bool busy_period_set_alarm(struct busy_period *period, int64_t ns)
{
	return period->has_timer &&
	       timer_settime(period->timer, TIMER_ABSTIME,
			     &(struct itimerspec){ .it_value = timespec_of(ns) }, NULL) == 0;
}

/* False once the period has turned out to be a long one. */
static bool postpone(struct stopper *stopper)
{
	struct busy_period *period = &stopper->busy;
	int64_t grace_ns = LONGEST_GRACE_NS;
	vec_each (stop, &stopper->traced)
		grace_ns = MIN(grace_ns, (period->began_ns - (*stop)->asked_ns) / GRACE_PART);
	int64_t end_ns = period->began_ns + MAX(grace_ns, BRIEF_NS);
	return clock_now() < end_ns && busy_period_set_alarm(period, end_ns);
}

/*
 * An exec waits for its dead sibling threads to be reaped while holding the lock that PTRACE_SEIZE
 * needs. Reaping from here breaks that deadlock.
 */
static void on_child_signal(int signal)
{
	(void)signal;
	int cause = errno;
	struct stopper *stopper = busy ? busy : seizing;
	if (busy)
		account_busy_time(busy);
	if (stopper && !(stopper->busy.postponed = postpone(stopper))) {
		if (busy)
			dismiss_arrivals(busy);
		arrivals_reap(stopper);
	}
	errno = cause;
}

static void mask_child_signal(int how)
{
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(how, &child, NULL);
}

static void let_handler_run(struct busy_period *period)
{
	struct sigevent alarm = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCHLD };
	period->has_timer = period->has_timer || timer_create(CLOCK_MONOTONIC, &alarm, &period->timer) == 0;
	/* A stop that has waited through the last period gets no new grace. */
	if (!period->postponed)
		period->began_ns = clock_now();
	mask_child_signal(SIG_UNBLOCK);
}

void stopper_begin_busy(struct stopper *stopper)
{
	if (!stopper->traced.count)
		return;
	stopper->busy.cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	busy = stopper;
	let_handler_run(&stopper->busy);
}

void stopper_end_busy(struct stopper *stopper)
{
	if (!busy)
		return;
	mask_child_signal(SIG_BLOCK);
	busy = NULL;
	account_busy_time(stopper);
	bool has_news = stopper->busy.postponed;
	vec_each (stop, &stopper->traced)
		has_news |= (*stop)->dismissed_ns != 0;
	/* The handler has taken the signal that would end the next sleep. */
	if (has_news)
		raise(SIGCHLD);
}

void busy_period_begin_seizing(struct stopper *stopper)
{
	seizing = stopper;
	let_handler_run(&stopper->busy);
}

void busy_period_end_seizing(void)
{
	mask_child_signal(SIG_BLOCK);
	seizing = NULL;
}

void busy_period_install_handler(void)
{
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child_signal, .sa_flags = SA_RESTART },
		  NULL);
}

void busy_period_deinit(struct busy_period *period)
{
	if (period->has_timer)
		timer_delete(period->timer);
	period->has_timer = false;
}
