/* Given a line, it works without a wait, and then in bursts. It prints the bursts' share of the CPU time. */
#include "target.h"

enum { PHASE_NS = 1500000000, BURST_NS = 500000 };

NAMED static void work_until(int64_t end_ns)
{
	while (clock_ns(CLOCK_MONOTONIC) < end_ns)
		burn(500);
}

NAMED static void steady(void)
{
	work_until(clock_ns(CLOCK_MONOTONIC) + PHASE_NS);
	KEEP_FRAME();
}

NAMED static void bursts(void)
{
	for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + 2L * PHASE_NS;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;) {
		usleep(BURST_NS / 1000);
		work_until(clock_ns(CLOCK_MONOTONIC) + BURST_NS);
	}
}

/* A new thread, which no tick has seen waiting. */
static void *both_phases(void *unused)
{
	steady();
	int64_t steady_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bursts();
	printf("%f\n", 100 - 100. * (double)steady_ns / (double)clock_ns(CLOCK_THREAD_CPUTIME_ID));
	fflush(stdout);
	pause();
	return unused;
}

int main(void)
{
	ready();
	await_nudge();
	start_thread(both_phases, NULL);
	await_nudge();
}
