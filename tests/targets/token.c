/*
 * A token goes round a ring of threads, and each calls or returns once while it has it. At any one
 * instant their depths therefore differ by one at most. With an argument they spin for the token.
 */
#include "target.h"

#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>

enum { THREADS = 3, DEPTH = 40 };

static sem_t turns[THREADS];
static bool spinning;

NAMED static void pass_and_await(intptr_t self)
{
	sem_post(&turns[(self + 1) % THREADS]);
	while (spinning ? sem_trywait(&turns[self]) : sem_wait(&turns[self]))
		sched_yield();
}

NAMED static void climb(intptr_t self, int depth)
{
	pass_and_await(self);
	if (depth < DEPTH) {
		climb(self, depth + 1);
		pass_and_await(self);
	}
	KEEP_FRAME();
}

NAMED static void *player(void *self)
{
	sem_wait(&turns[(intptr_t)self]);
	for (;;)
		climb((intptr_t)self, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argv;
	spinning = argc > 1;
	for (int i = 0; i < THREADS; i++)
		sem_init(&turns[i], 0, i == 0);
	for (intptr_t i = 0; i < THREADS; i++)
		start_thread(player, (void *)i);
	ready();
	sleeper(NULL);
}
