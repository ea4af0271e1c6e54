/* Given a line, waits out 2,000 timeouts on Unix sockets, and prints how many began afresh at their end. */
#include "target.h"

#include <sys/resource.h>
#include <sys/socket.h>

enum { THREADS = 20, WAITS = 100, TIMEOUT_US = 50000 };

static _Atomic int doubled;

static long sleeps(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void *waiter(void *unused)
{
	int pair[2];
	struct timeval timeout = { 0, TIMEOUT_US };
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ||
	    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout))
		exit(2);
	for (int i = 0; i < WAITS; i++) {
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		long before = sleeps();
		recv(pair[0], &(char){ 0 }, 1, 0);
		/* A wait, a stop and a wait: a slow machine alone does not look like that. */
		doubled += sleeps() - before >= 3 && clock_ns(CLOCK_MONOTONIC) - began >= 2000L * TIMEOUT_US;
	}
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	ready();
	await_nudge();
	for (int i = 0; i < THREADS; i++) {
		threads[i] = start_thread(waiter, NULL);
		usleep(TIMEOUT_US / THREADS); /* so that each ends at a moment of its own */
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%d\n", doubled);
}
