#include "cli/events.h"

#include "base/clock.h"
#include "ptrace/stopper.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t job_signals(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGTSTP);
	struct sigaction hangup;
	/* Under nohup it is ignored, and a blocked signal would be reported all the same. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

static void (*volatile last_clean_up)(void);

void events_before_dying(void (*clean_up)(void))
{
	last_clean_up = clean_up;
}

/* Only an abort brings this to another thread, which may be the very tracer that it would wait for. */
static void die_between_stops(int signal)
{
	if (gettid() == getpid())
		stoppers_wind_down();
	if (last_clean_up)
		last_clean_up();
	raise(signal);
}

/* The signals that end pidprof with no results, but for those of a fault. */
static void delay_fatal_signals(void)
{
	static const int fatal[] = { SIGQUIT, SIGTRAP,   SIGABRT, SIGUSR2, SIGALRM, SIGSTKFLT,
				     SIGXCPU, SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSYS };
	struct sigaction delay = { .sa_handler = die_between_stops, .sa_flags = (int)SA_RESETHAND }, now;
	for (int signal = 1; signal <= SIGRTMAX; signal++) {
		bool is_fatal = signal >= SIGRTMIN;
		for (size_t i = 0; i < COUNT_OF(fatal); i++)
			is_fatal |= signal == fatal[i];
		if (is_fatal && sigaction(signal, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
			sigaction(signal, &delay, NULL);
	}
}

int events_open(void)
{
	delay_fatal_signals();
	sigset_t signals = job_signals();
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGWINCH);
	int events = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	/* A terminal sends these to stop a background job, which must not happen in mid-sample. */
	sigaddset(&signals, SIGTTOU);
	sigaddset(&signals, SIGTTIN);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return events;
}

enum wake events_wait_either(int events, int fd, int other_fd, int64_t deadline_ns)
{
	struct pollfd fds[] = { { events, POLLIN, 0 }, { fd, POLLIN, 0 }, { other_fd, POLLIN, 0 } };
	struct timespec timeout = timespec_of(deadline_ns - clock_now());
	ppoll(fds, 3, deadline_ns == NEVER ? NULL : &timeout, NULL);
	struct signalfd_siginfo signal;
	if (!fds[0].revents || read(events, &signal, sizeof signal) != sizeof signal)
		return fds[1].revents || fds[2].revents ? WAKE_READABLE : WAKE_TIMEOUT;
	switch (signal.ssi_signo) {
	case SIGTSTP:
		return WAKE_SUSPEND;
	case SIGUSR1:
		return WAKE_WRITE_NOW;
	case SIGWINCH:
		return WAKE_RESIZE;
	default:
		return WAKE_END;
	}
}

void events_suspend(void)
{
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

void events_close(int events)
{
	close(events);
	sigset_t signals = job_signals();
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
