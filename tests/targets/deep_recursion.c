/* Recurses as deep as its argument says. */
#include "stay.h"

NAMED static void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		stay();
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	descend(strtol(arguments[count - 1], NULL, 10));
	return 0;
}
