/* On one CPU: work, and then a yield to a thread that spins. Given a line, it prints the yield's share of
 * wall time. */
#include "target.h"

#include <sched.h>

static volatile int64_t spent[2];

NAMED static void give_way(void)
{
	sched_yield();
	KEEP_FRAME();
}

NAMED static void *worker(void *unused)
{
	for (;;) {
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		burn(100000);
		int64_t worked = clock_ns(CLOCK_MONOTONIC);
		give_way();
		spent[0] += worked - began;
		spent[1] += clock_ns(CLOCK_MONOTONIC) - worked;
	}
	return unused;
}

int main(void)
{
	start_thread(worker, NULL);
	start_thread(spinner, NULL);
	ready();
	await_nudge();
	printf("%f\n", 100. * (double)spent[1] / (double)(spent[0] + spent[1]));
}
