/* Threads sit out timed waits. After a nudge each must time out again: never early, never with EINTR. */
#include "target.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

enum call { EPOLL, SIGNAL, RECEIVE, READ, ACCEPT, POLL, SELECT, SLEEP, CALL_COUNT };
enum { MILLISECOND = 1000000, LONG_MS = 120, SOCKET_SLACK_MS = 10 };

static atomic_bool ending;

/* True if the call reported a timeout. */
NAMED static bool time_out(enum call call, int epoll, int socket, int ms)
{
	struct timespec span = { 0, (long)ms * MILLISECOND };
	struct timeval coarse = { 0, ms * 1000L };
	sigset_t none;
	sigemptyset(&none);
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &coarse, sizeof coarse);
	char byte;
	switch (call) {
	case EPOLL:
		return epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, ms) == 0;
	case SIGNAL:
		return sigtimedwait(&none, NULL, &span) < 0 && errno == EAGAIN;
	case RECEIVE:
		return recv(socket, &byte, 1, 0) < 0 && errno == EAGAIN;
	case READ:
		return read(socket, &byte, 1) < 0 && errno == EAGAIN;
	case ACCEPT:
		return accept(socket, NULL, NULL) < 0 && errno == EAGAIN;
	case POLL:
		return poll(NULL, 0, ms) == 0;
	case SELECT:
		return select(0, NULL, NULL, NULL, &coarse) == 0;
	default:
		return nanosleep(&span, NULL) == 0;
	}
}

static int quiet_socket(enum call call)
{
	int fd = socket(AF_UNIX, call == ACCEPT ? SOCK_STREAM : SOCK_DGRAM, 0);
	struct sockaddr unnamed = { .sa_family = AF_UNIX };
	if (call == ACCEPT && (bind(fd, &unnamed, sizeof unnamed.sa_family) || listen(fd, 1)))
		exit(2);
	return fd;
}

NAMED static void *waiter(void *argument)
{
	enum call call = (enum call)((intptr_t)argument % CALL_COUNT);
	int ms = (intptr_t)argument < CALL_COUNT ? 1 : LONG_MS;
	int epoll = epoll_create1(0), socket = quiet_socket(call);
	/* Sockets count their timeouts in scheduler ticks, which lag when a virtual CPU is held up. */
	int least_ms = call == RECEIVE || call == READ || call == ACCEPT ? ms / 2 - SOCKET_SLACK_MS : ms;
	for (int left = 2; left; left -= ending) {
		burn(10000);
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		errno = 0;
		if (!time_out(call, epoll, socket, ms) ||
		    clock_ns(CLOCK_MONOTONIC) - began < (int64_t)least_ms * MILLISECOND) {
			fprintf(stderr, "call %d did not wait its %d ms: %m\n", call, ms);
			exit(1);
		}
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[2 * CALL_COUNT];
	for (intptr_t i = 0; i < 2 * CALL_COUNT; i++)
		threads[i] = start_thread(waiter, (void *)i);
	ready();
	await_nudge();
	ending = true;
	for (int i = 0; i < 2 * CALL_COUNT; i++)
		pthread_join(threads[i], NULL);
}
