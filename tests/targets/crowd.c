/* Many idle threads. A nudge wakes one of them to work for good, and starts a new one that does too. */
#include "target.h"

#include <semaphore.h>

static sem_t alarm_clock;

NAMED static void woken(void)
{
	spinner(NULL);
	KEEP_FRAME();
}

NAMED static void *idler(void *unused)
{
	sem_wait(&alarm_clock);
	woken();
	return unused;
}

NAMED static void *newcomer(void *unused)
{
	spinner(NULL);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 16);
	pthread_setattr_default_np(&small);
	sem_init(&alarm_clock, 0, 0);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--)
		start_thread(idler, NULL);
	ready();
	await_nudge();
	sem_post(&alarm_clock);
	await_nudge();
	start_thread(newcomer, NULL);
	sleeper(NULL);
}
