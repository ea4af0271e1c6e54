/* Until a nudge, a busy thread gets numbered signals and glibc's own. Each must come once and intact. */
#include "target.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { BURST = 16 };

static atomic_int received;
static atomic_bool ending;
static sem_t burst_received;

static void receive(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (signal != SIGRTMIN || info->si_code != SI_QUEUE || info->si_pid != getpid() ||
	    info->si_value.sival_int != received)
		_exit(1);
	if (++received % BURST == 0)
		sem_post(&burst_received);
}

static void *cancellable(void *unused)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	return spinner(unused);
}

NAMED static void *sender(void *unused)
{
	pthread_t receiver = start_thread(spinner, NULL);
	for (int sent = 0; !ending;) {
		for (int i = 0; i < BURST; i++)
			if (pthread_sigqueue(receiver, SIGRTMIN, (union sigval){ .sival_int = sent++ }))
				exit(2);
		while (sem_wait(&burst_received))
			continue;
		/* Both of these hang if one of glibc's signals is lost. setgid comes last: on arm64, libgcc's
		 * unwinder crashes if a thread is cancelled just as it returns from that call's handler. */
		if (sent % (8 * BURST) == 0) {
			pthread_t victim = start_thread(cancellable, NULL);
			if (pthread_cancel(victim) || pthread_join(victim, NULL) || setgid(getgid()))
				exit(2);
		}
	}
	return unused;
}

int main(void)
{
	sem_init(&burst_received, 0, 0);
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_sigaction = receive, .sa_flags = SA_SIGINFO }, NULL);
	pthread_t thread = start_thread(sender, NULL);
	ready();
	await_nudge();
	ending = true;
	pthread_join(thread, NULL);
	return !received;
}
