/* Frames far larger than the first copy of a stack, one of them realigned. */
#include "stay.h"

NAMED static void aligned(void)
{
	char array[300 << 10] __attribute__((aligned(256)));
	__asm__ volatile("" : : "r"(array) : "memory");
	stay();
	KEEP_FRAME();
}

NAMED static void huge(void)
{
	char array[2 << 20];
	__asm__ volatile("" : : "r"(array) : "memory");
	aligned();
	KEEP_FRAME();
}

int main(void)
{
	huge();
	return 0;
}
