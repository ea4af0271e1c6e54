/* long_calls MEGABYTES: system calls that no stop can interrupt, then as much work of its own, then a nap. Given a line,
 * it prints the calls' share of its CPU time. */
#include "target.h"

#include <sys/mman.h>

static volatile int64_t in_calls_ns;
static size_t bytes;

/* Every page is the kernel's page of zeros, so this takes much time and little memory. */
NAMED static void populate(void)
{
	void *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (memory == MAP_FAILED || munmap(memory, bytes))
		exit(2);
}

NAMED static void *worker(void *unused)
{
	for (;; usleep(1000)) {
		int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		populate();
		int64_t ended_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		in_calls_ns += ended_ns - began_ns;
		while (clock_ns(CLOCK_THREAD_CPUTIME_ID) - ended_ns < ended_ns - began_ns)
			burn(100000);
	}
	return unused;
}

int main(int count, char **arguments)
{
	bytes = strtoul(arguments[count - 1], NULL, 10) << 20;
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	start_thread(worker, NULL);
	ready();
	await_nudge();
	printf("%f\n", 100. * (double)in_calls_ns / (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}
