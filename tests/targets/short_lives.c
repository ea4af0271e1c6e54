/* Runs each job on a new thread, until a line of input makes it spin instead. A job makes many brief calls.
 */
#include "target.h"

#include <stdatomic.h>

NAMED static void *job(void *unused)
{
	for (int i = 0; i < 300; i++) {
		for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + 8000; clock_ns(CLOCK_MONOTONIC) < end_ns;)
			burn(100);
		getppid();
	}
	return unused;
}

static void *start_jobs(void *has_ended)
{
	for (pthread_t thread; !*(atomic_bool *)has_ended;)
		if (pthread_create(&thread, NULL, job, NULL) || pthread_join(thread, NULL))
			exit(2);
	return spinner(NULL);
}

int main(void)
{
	static atomic_bool has_ended;
	start_thread(start_jobs, &has_ended);
	ready();
	for (;; has_ended = 1)
		await_nudge();
}
