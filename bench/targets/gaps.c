/*
 * Measures from inside how long a profiler keeps a thread from running: gaps DEPTH IDLE_THREADS.
 * After SIGUSR1 it watches the clock for a second, then prints its stops and each gap in microseconds.
 */
#include "../../tests/targets/target.h"

#include <signal.h>
#include <sys/resource.h>

static volatile sig_atomic_t started;

static void start(int signal)
{
	started = signal;
}

static long stops(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

NAMED static void watch(void)
{
	static int64_t gaps[1 << 19];
	size_t count = 0;
	ready();
	while (!started)
		clock_ns(CLOCK_MONOTONIC);
	long before = stops();
	for (int64_t last = clock_ns(CLOCK_MONOTONIC), end = last + 1000000000, now; last < end; last = now)
		if ((now = clock_ns(CLOCK_MONOTONIC)) - last > 2000)
			gaps[count++] = now - last;
	printf("%ld", stops() - before);
	while (count--)
		printf(" %.1f", (double)gaps[count] / 1000);
	puts("");
	fflush(stdout);
	sleeper(NULL);
}

NAMED static void descend(int depth)
{
	volatile char locals[128] = { 0 };
	if (depth)
		descend(depth - 1);
	else
		watch();
	sink = (unsigned char)locals[0];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	signal(SIGUSR1, start);
	for (int i = atoi(argv[2]); i > 0; i--)
		start_thread(sleeper, NULL);
	descend(atoi(argv[1]));
}
