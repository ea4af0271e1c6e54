/* Stays in a signal handler; with an argument, on an alternate stack. */
#include "stay.h"

#include <signal.h>

NAMED static void handler(int number)
{
	sink = number;
	stay();
	KEEP_FRAME();
}

CALLS(interrupted, raise(SIGUSR1))

int main(int count, char **arguments)
{
	static char stack[256 << 10];
	(void)arguments;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = handler, .sa_flags = count > 1 ? SA_ONSTACK : 0 }, NULL);
	interrupted();
	return 0;
}
