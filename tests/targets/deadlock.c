/* Two threads that each hold the lock that the other wants, and three idle ones. */
#include "target.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;

NAMED static void *transfer(void *unused)
{
	pthread_mutex_lock(&accounts);
	pthread_barrier_wait(&started);
	pthread_mutex_lock(&ledger);
	return unused;
}

NAMED static void *audit(void *unused)
{
	pthread_mutex_lock(&ledger);
	pthread_barrier_wait(&started);
	pthread_mutex_lock(&accounts);
	return unused;
}

int main(void)
{
	pthread_barrier_init(&started, NULL, 3);
	pthread_setname_np(start_thread(transfer, NULL), "transfer");
	pthread_setname_np(start_thread(audit, NULL), "audit");
	for (int i = 0; i < 3; i++)
		pthread_setname_np(start_thread(sleeper, NULL), "idle");
	pthread_barrier_wait(&started);
	ready();
	await_nudge();
	return 0;
}
