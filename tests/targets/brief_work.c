/* Works for 15 ms in the function named by -DWORK, as a program or as a library. */
#include "target.h"

#ifndef WORK
#define WORK work
#endif

NAMED static void WORK(void)
{
	/* Through libc, whose calls to malloc are hooked before this is loaded. */
	char *kept;
	if (asprintf(&kept, "%1000000s", "") < 0)
		exit(2);
	for (int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 15000000;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		burn(100000);
	free(kept);
}

int main(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	WORK();
	return 0;
}
