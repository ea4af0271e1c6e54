/* Given a line, three threads use 100, 300 and 600 ms of CPU time by the kernel's own clock. */
#include "target.h"

static pthread_barrier_t barrier;

NAMED static void *worker(void *milliseconds)
{
	pthread_barrier_wait(&barrier);
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < *(int *)milliseconds * INT64_C(1000000)) {
		burn(300000);
		usleep(100);
	}
	pthread_barrier_wait(&barrier);
	return sleeper(NULL);
}

int main(void)
{
	static int duties[] = { 100, 300, 600 };
	pthread_barrier_init(&barrier, NULL, 4);
	for (int i = 0; i < 3; i++) {
		char name[16];
		snprintf(name, sizeof name, "uses%d", duties[i]);
		pthread_setname_np(start_thread(worker, &duties[i]), name);
	}
	ready();
	await_nudge();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	ready();
	sleeper(NULL);
}
