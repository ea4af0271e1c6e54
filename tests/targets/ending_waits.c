/* Given a line, waits out 2,000 timeouts, and prints how many began afresh at their end. */
#include "target.h"

#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { THREADS = 20, WAITS = 100, TIMEOUT_US = 50000 };

static _Atomic int doubled;

static long sleeps(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/* Calls that a stop can restart after their timeout has fired. */
static void time_out(int kind, int connected, int listening, aio_context_t context)
{
	if (kind % 4 == 0)
		accept(listening, NULL, NULL);
	else if (kind % 4 != 1 && context)
		syscall(kind % 2 ? SYS_io_getevents : SYS_io_pgetevents, context, 1, 1,
			&(struct io_event){ 0 }, &(struct timespec){ 0, TIMEOUT_US * 1000L }, NULL);
	else
		recv(connected, &(char){ 0 }, 1, 0);
}

static void *waiter(void *unused)
{
	static _Atomic int kinds;
	int kind = kinds++, pair[2], listening = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in loopback = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct timeval timeout = { 0, TIMEOUT_US };
	if (listening < 0 || bind(listening, (struct sockaddr *)&loopback, sizeof loopback) ||
	    listen(listening, 1) || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ||
	    setsockopt(listening, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
	    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout))
		exit(2);
	aio_context_t context = 0; /* and stays so on a kernel without these calls */
	syscall(SYS_io_setup, 1, &context);
	for (int i = 0; i < WAITS; i++) {
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		long before = sleeps();
		time_out(kind, pair[0], listening, context);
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
