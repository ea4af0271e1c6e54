/* One thread at a time, each for one job. Small jobs and large ones use the same CPU time in all. */
#include "target.h"

static int64_t small_ns, large_ns;

static inline __attribute__((always_inline)) int64_t work_for(int64_t ns)
{
	int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < start_ns + ns)
		burn(20000);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

NAMED static void *small(void *unused)
{
	small_ns += work_for(1500000);
	return unused;
}

NAMED static void *large(void *unused)
{
	large_ns += work_for(30000000);
	return unused;
}

int main(void)
{
	for (ready();;)
		pthread_join(start_thread(small_ns < large_ns ? small : large, NULL), NULL);
}
