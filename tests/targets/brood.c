/* After a nudge, forks busy children that exit or are killed, and checks the status of each. */
#include "target.h"

#include <signal.h>
#include <sys/wait.h>

#ifndef LIFE_NS
#define LIFE_NS 4000000
#endif

enum { CHILDREN = 60 };

NAMED static void child(int number)
{
	start_thread(spinner, NULL);
	for (int64_t end = clock_ns(CLOCK_MONOTONIC) + LIFE_NS; clock_ns(CLOCK_MONOTONIC) < end;)
		burn(1000);
	if (number % 3)
		kill(getpid(), number % 3 == 1 ? SIGKILL : SIGTERM);
	_exit(number);
}

int main(void)
{
	ready();
	await_nudge();
	for (int number = 0; number < CHILDREN; number++) {
		pid_t pid = fork();
		if (!pid)
			child(number);
		int status, signal = number % 3 == 1 ? SIGKILL : SIGTERM;
		if (waitpid(pid, &status, WUNTRACED | WCONTINUED) != pid ||
		    status != (number % 3 ? W_EXITCODE(0, signal) : W_EXITCODE(number, 0)))
			return 1;
	}
}
