/* One thread spins. Another sleeps uninterruptibly, as the parent of a vfork, until a nudge. */
#include "target.h"

#include <sched.h>
#include <signal.h>

static int child(void *unused)
{
	(void)unused;
	await_nudge();
	return 0;
}

NAMED static int stuck(void)
{
	static _Alignas(16) char stack[1 << 16];
	return clone(child, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL) < 0;
}

int main(void)
{
	start_thread(spinner, NULL);
	ready();
	exit(stuck());
}
