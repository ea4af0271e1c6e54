/* The main thread exits. From then on each thread works a moment, starts the next one and ends. */
#include "target.h"

NAMED static void *runner(void *unused)
{
	burn(20000);
	pthread_detach(start_thread(runner, NULL));
	return unused;
}

int main(void)
{
	ready();
	await_nudge();
	pthread_detach(start_thread(runner, NULL));
	pthread_exit(NULL);
}
