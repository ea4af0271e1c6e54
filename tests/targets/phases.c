/* Spins in one function and then, given a line, in another. */
#include "target.h"

static volatile int switched;

NAMED static void first(void)
{
	while (!switched)
		continue;
}

NAMED static void second(void)
{
	while (switched)
		continue;
}

static void *work(void *unused)
{
	first();
	second();
	return unused;
}

int main(void)
{
	start_thread(work, NULL);
	ready();
	await_nudge();
	switched = 1;
	ready();
	await_nudge();
}
