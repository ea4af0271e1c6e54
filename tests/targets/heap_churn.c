/* Threads fill, check and free blocks under a timer's signals. A nudge makes it fork, join them and exit. */
#include "target.h"

#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>

static _Atomic int ending;

static void on_alarm(int signal)
{
	(void)signal;
}

NAMED static void check_block(size_t size)
{
	char *volatile block = malloc(size);
	memset(block, 'x', size);
	char *volatile grown = realloc(block, 2 * size);
	if (grown[0] != 'x' || grown[size - 1] != 'x')
		abort();
	free(grown);
}

static void *churn(void *unused)
{
	for (size_t round = 0; !ending; round++) {
		check_block(1 + round * 7919 % 100000);
		if (round % 16 == 0)
			usleep(100);
	}
	return unused;
}

int main(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 5000 }, { 0, 5000 } }, NULL);
	pthread_t first = start_thread(churn, NULL), second = start_thread(churn, NULL);
	ready();
	await_nudge();
	if (!fork()) {
		check_block(8 << 20);
		_exit(0);
	}
	int status = 1;
	wait(&status);
	ending = 1;
	return pthread_join(first, NULL) || pthread_join(second, NULL) || status;
}
