/* One thread alternates between waking for next to nothing and steady work. Given a line, it prints the
 * steady work's share of its CPU time since the line before. */
#include "target.h"

#include <sys/timerfd.h>

#ifndef STEADY_MS
#define STEADY_MS 200
#endif

#ifndef WAKINGS
#define WAKINGS (20 * STEADY_MS)
#endif

#ifndef BURST_ROUNDS
#define BURST_ROUNDS 1000
#endif

enum { PAUSE_NS = 200000, STEADY_NS = STEADY_MS * 1000000 };

static _Atomic int64_t steady_ns;

NAMED static void wake_often(int timer)
{
	for (uint64_t left = WAKINGS, expiries; left--; burn(BURST_ROUNDS))
		if (timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = PAUSE_NS }, NULL) ||
		    read(timer, &expiries, sizeof expiries) < 0)
			exit(2);
}

NAMED static void work_steadily(void)
{
	for (int64_t last_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), end_ns = last_ns + STEADY_NS;
	     last_ns < end_ns;) {
		burn(1000000);
		int64_t now_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		steady_ns += now_ns - last_ns;
		last_ns = now_ns;
	}
}

static void *alternate(void *unused)
{
	for (int timer = timerfd_create(CLOCK_MONOTONIC, 0);; work_steadily())
		wake_often(timer);
	return unused;
}

int main(void)
{
	start_thread(alternate, NULL);
	ready();
	for (int64_t before_ns = 0, steady_before_ns = 0;;) {
		await_nudge();
		int64_t now_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID), steady_now_ns = steady_ns;
		printf("%f\n",
		       100.0 * (double)(steady_now_ns - steady_before_ns) / (double)(now_ns - before_ns));
		fflush(stdout);
		before_ns = now_ns;
		steady_before_ns = steady_now_ns;
	}
}
