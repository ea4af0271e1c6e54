/* Spoils its own frame with a wild return address, or with an argument a cycle. Needs frame pointers. */
#include "stay.h"

NAMED static void spoiler(int cyclic)
{
	void *volatile *frame = __builtin_frame_address(0);
	if (cyclic)
		frame[0] = (void *)frame;
	else
		frame[1] = (void *)0x4141414141;
	stay();
	_exit(0);
}

NAMED static void outer(int cyclic)
{
	spoiler(cyclic);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	(void)arguments;
	outer(count > 1);
	return 0;
}
