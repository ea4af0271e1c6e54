/* One thread after another, each with three equal parts of 3 ms. */
#include "target.h"

static inline __attribute__((always_inline)) void work_until(int milliseconds)
{
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < milliseconds * INT64_C(1000000))
		burn(20000);
}

NAMED static void parse(void)
{
	work_until(3);
}

NAMED static void query(void)
{
	work_until(6);
}

NAMED static void reply(void)
{
	work_until(9);
}

static void *serve(void *unused)
{
	parse();
	query();
	reply();
	return unused;
}

int main(void)
{
	for (ready();;)
		pthread_join(start_thread(serve, NULL), NULL);
}
