/*
 * A thread of the given scheduling policy, which never preempts another, works beside a spinning one. After a
 * nudge it must get something done in a fair share of its timeslices.
 */
#include "target.h"

#include <sched.h>
#include <sys/resource.h>

enum { TIMESLICES = 16 };

static long stops(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

int main(int argc, char **argv)
{
	start_thread(spinner, NULL);
	ready();
	await_nudge();
	sched_setscheduler(0, (int)strtol(argv[argc - 1], NULL, 10), &(struct sched_param){ 0 });
	long first = stops(), last = first, timeslices_with_work = 0;
	while (last - first < TIMESLICES) {
		long now = stops();
		timeslices_with_work += now != last;
		last = now;
	}
	return timeslices_with_work < (last - first) / 2;
}
