/* In turn, recurses as deep as its argument says, and works in a function that never recurses. */
#include "target.h"

NAMED static void descend(long depth)
{
	volatile char frame[200];
	frame[0] = 1;
	burn(20);
	if (depth)
		descend(depth - 1);
	sink = (unsigned long)frame[0];
}

NAMED static void deep(long depth)
{
	descend(depth);
	KEEP_FRAME();
}

NAMED static void shallow(long depth)
{
	burn(40 * depth);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	long depth = strtol(arguments[count - 1], NULL, 10);
	for (ready();; shallow(depth))
		deep(depth);
}
