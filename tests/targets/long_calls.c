/* long_calls MILLISECONDS|poll: system calls that no stop can interrupt, then as much work of its own, then a
 * nap. Given a line, it prints the calls' share of its CPU time. */
#include "target.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>

static volatile int64_t in_calls_ns, call_began_ns;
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

static int64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

NAMED static void *worker(void *unused)
{
	for (;; usleep(1000)) {
		int64_t began_ns = call_began_ns = cpu_ns();
		(bytes ? populate : poll_many)();
		int64_t ended_ns = cpu_ns();
		call_began_ns = 0;
		in_calls_ns += ended_ns - began_ns;
		while (cpu_ns() - ended_ns < ended_ns - began_ns)
			burn(100000);
	}
	return unused;
}

static void size_calls(int64_t wanted_ns)
{
	for (int64_t took_ns = 0; took_ns < wanted_ns;) {
		bytes += bytes / 2 + (1 << 20);
		int64_t began_ns = cpu_ns();
		populate();
		took_ns = cpu_ns() - began_ns;
	}
}

int main(int count, char **arguments)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	size_calls(strtol(arguments[count - 1], NULL, 10) * 1000000);
	clockid_t clock;
	if (pthread_getcpuclockid(start_thread(worker, NULL), &clock))
		return 2;
	ready();
	await_nudge();
	int64_t began_ns = call_began_ns, all_ns = clock_ns(clock);
	printf("%f\n", 100. * (double)(in_calls_ns + (began_ns ? all_ns - began_ns : 0)) / (double)all_ns);
}
