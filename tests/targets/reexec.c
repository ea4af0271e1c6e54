/* After a nudge, execs itself COUNT times among busy threads, from each in turn. Then spins in `arrived`. */
#include "target.h"

#include <sched.h>

enum { THREADS = 6 };

static char *program;
static long left;
/* The kernel fails pthread_create while another thread is in exec. */
static pthread_barrier_t all_started;

NAMED static void *contender(void *index)
{
	pthread_barrier_wait(&all_started);
	if ((intptr_t)index != left % THREADS)
		for (;;) {
			burn(5000);
			if ((intptr_t)index % 2)
				usleep(20);
			else
				sched_yield();
		}
	usleep(500 + (unsigned)left * 37 % 1000);
	char count[24];
	snprintf(count, sizeof count, "%ld", left - 1);
	execl(program, program, count, "again", NULL);
	exit(2);
}

NAMED static void arrived(void)
{
	ready();
	spinner(NULL);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	program = argv[0];
	left = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	if (argc == 2) {
		ready();
		await_nudge();
	}
	if (!left)
		arrived();
	pthread_barrier_init(&all_started, NULL, THREADS);
	for (intptr_t i = 1; i < THREADS; i++)
		start_thread(contender, (void *)i);
	contender(NULL);
}
