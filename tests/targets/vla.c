/* A frame of no fixed size. With a second argument, it covers what an earlier call of itself left. */
#include "stay.h"

NAMED static void with_array(long size, int stays)
{
	char array[size];
	__asm__ volatile("" : : "r"(array) : "memory");
	if (stays)
		stay();
	KEEP_FRAME();
}

NAMED static void long_gone(void)
{
	char padding[512];
	__asm__ volatile("" : : "r"(padding) : "memory");
	with_array(1, 0);
	KEEP_FRAME();
}

NAMED static void outer(long size, int stale)
{
	if (stale)
		long_gone();
	with_array(size, 1);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	outer(strtol(arguments[1], NULL, 10), count > 2);
	return 0;
}
