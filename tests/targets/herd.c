/* Timed waits are woken over and over for data that is gone. Given a line, prints the longest, in ms. */
#include "target.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { WAITS = 3, TIMEOUT_MS = 500 };

static int pair[2];

static void *rival(void *unused)
{
	for (char byte = 0; write(pair[1], &byte, 1) == 1 && read(pair[0], &byte, 1) == 1; usleep(2000))
		burn(200000);
	return unused;
}

int main(void)
{
	int epoll = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) || epoll_ctl(epoll, EPOLL_CTL_ADD, pair[0], &event))
		return 2;
	/* On one CPU, the rival then wins nearly every time. */
	start_thread(rival, NULL);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	ready();
	await_nudge();
	int64_t longest_ns = 0;
	for (int waits = 0; waits < WAITS;) {
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		waits += epoll_wait(epoll, &event, 1, TIMEOUT_MS) == 0;
		int64_t lasted_ns = clock_ns(CLOCK_MONOTONIC) - began;
		longest_ns = lasted_ns > longest_ns ? lasted_ns : longest_ns;
	}
	printf("%d\n", (int)(longest_ns / 1000000));
}
