#include "base/worker.h"

#include <signal.h>
#include <string.h>

bool worker_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err)
{
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int cause = pthread_create(thread, NULL, body, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !cause ||
	       fail(err, "pidprof cannot start a thread: %s; raise ulimit -u or ulimit -v", strerror(cause));
}
