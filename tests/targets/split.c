/* CPU time splits 50/30/20: one branch recurses and one is inlined. A second thread only sleeps. */
#include "target.h"

NAMED static void half(int depth)
{
	if (depth)
		half(depth - 1);
	else
		burn(500000);
	KEEP_FRAME();
}

NAMED static void three_tenths(void)
{
	burn(300000);
	KEEP_FRAME();
}

static inline __attribute__((always_inline)) void fifth(void)
{
	burn(200000);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	pthread_setname_np(start_thread(sleeper, NULL), "dozer");
	if (argc > 1)
		prctl(PR_SET_NAME, argv[1]);
	ready();
	for (;;) {
		half(5);
		three_tenths();
		fifth();
	}
}
