/* Timed waits are woken over and over, and find nothing. Given a line, prints the longest, in ms. */
#include "target.h"

#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

enum { WAITS = 3, TIMEOUT_MS = 500 };

static void on_signal(int signal)
{
	(void)signal;
}

/* Any signal to the process wakes those who wait on a signalfd, whichever signals that is for. */
static void *rival(void *unused)
{
	for (; raise(SIGUSR1) == 0; usleep(2000))
		burn(200000);
	return unused;
}

int main(void)
{
	int epoll = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	sigset_t none;
	sigemptyset(&none);
	signal(SIGUSR1, on_signal);
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, signalfd(-1, &none, 0), &event))
		return 2;
	/* On one CPU, the waiter then spends much of its time queued inside the call. */
	start_thread(rival, NULL);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	ready();
	await_nudge();
	int64_t longest_ns = 0;
	for (int waits = 0; waits < WAITS; waits++) {
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		if (epoll_wait(epoll, &event, 1, TIMEOUT_MS))
			return 1;
		int64_t lasted_ns = clock_ns(CLOCK_MONOTONIC) - began;
		longest_ns = lasted_ns > longest_ns ? lasted_ns : longest_ns;
	}
	printf("%d\n", (int)(longest_ns / 1000000));
}
