/*
 * Until a nudge, a thread takes turns at waits that a stop breaks, while another sends it signals. A wait
 * must give EINTR just when a handler has run in it, and a repeated one must be on its own descriptor. With
 * an argument, the handler runs on an alternate stack.
 */
#include "target.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/socket.h>

enum { SOCKETS = 8 };

static volatile sig_atomic_t handled;

static void handle(int signal)
{
	handled = signal;
}

static void *send_signals(void *thread)
{
	for (unsigned seed = 1;; usleep((unsigned)rand_r(&seed) % 2000))
		pthread_kill(*(pthread_t *)thread, SIGUSR1);
	return NULL;
}

/* The signal is blocked at all other times. */
NAMED static bool waits_for_signal(int epoll)
{
	sigset_t none;
	struct epoll_event event;
	sigemptyset(&none);
	handled = 0;
	int result = epoll_pwait(epoll, &event, 1, 1, &none);
	return handled ? result < 0 && errno == EINTR : result == 0;
}

NAMED static bool times_out(int socket)
{
	return recv(socket, &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN;
}

int main(int count, char **arguments)
{
	static char alternate[256 << 10];
	int epoll = epoll_create1(0), quiet[SOCKETS][2];
	/* The sender goes on reading it after main has returned. */
	static pthread_t self;
	self = pthread_self();
	sigset_t one;
	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	sigprocmask(SIG_BLOCK, &one, NULL);
	if (count > 1 && arguments[1])
		sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK }, NULL);
	/* A wait that was repeated on the other end would get a byte. */
	for (int i = 0; i < SOCKETS; i++)
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, quiet[i]) || write(quiet[i][0], "x", 1) != 1 ||
		    setsockopt(quiet[i][0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1 },
			       sizeof(struct timeval)))
			return 2;
	start_thread(send_signals, &self);
	ready();
	for (long round = 0; !is_nudged(); round++) {
		burn(20000);
		if (round % 8 ? !waits_for_signal(epoll) : !times_out(quiet[round / 8 % SOCKETS][0])) {
			fprintf(stderr, "round %ld: errno %d, signal %d\n", round, errno, handled);
			return 1;
		}
	}
}
