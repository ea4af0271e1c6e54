/* gcc inlines the test at the top of `halved` and leaves the rest as halved.part.0. */
#include "stay.h"

static volatile int wanted = 1;

static void halved(int depth)
{
	if (__builtin_expect(!wanted, 1))
		return;
	for (int i = 0; i < depth; i++)
		fprintf(stderr, "%d %lu %d\n", i, sink, getpid());
	for (int i = 0; i < depth; i++)
		fprintf(stderr, "%d %lu %d\n", getppid(), sink, i);
	stay();
	fprintf(stderr, "%d %lu\n", depth, sink);
	fprintf(stderr, "%lu %d\n", sink, getpid());
}

NAMED static void outer(int depth)
{
	halved(depth);
	halved(depth + 1);
	halved(depth + 2);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	(void)arguments;
	outer(count - 1);
	return 0;
}
