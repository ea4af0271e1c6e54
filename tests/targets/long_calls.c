/* long_calls MEGABYTES|poll: system calls that no stop can interrupt, then as much work of its own, then a
 * nap. Given a line, it prints the calls' share of its CPU time. */
#include "target.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>

static volatile int64_t in_calls_ns;
static size_t bytes;

/* Every page is the kernel's page of zeros, so this takes much time and little memory. */
NAMED static void populate(void)
{
	void *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (memory == MAP_FAILED || munmap(memory, bytes))
		exit(2);
}

/* Unlike those, this call has no point at which a kernel without preemption gives up the CPU. */
NAMED static void poll_many(void)
{
	enum { MOST = 16000, CALLS = 8 };
	static struct pollfd watched[MOST];
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	for (int i = 0; i < CALLS; i++)
		if (poll(watched, limit.rlim_cur < MOST ? limit.rlim_cur : MOST, 0) < 0)
			exit(2);
}

NAMED static void *worker(void *unused)
{
	for (;; usleep(1000)) {
		int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		(bytes ? populate : poll_many)();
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
