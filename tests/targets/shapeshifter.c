/* Fills 2 MB of stack over and over, with frames of three sizes in turn. */
#include "target.h"

#define RECURSION(name, bytes, work)                                                                         \
	NAMED static void name(long depth)                                                                   \
	{                                                                                                    \
		volatile char frame[bytes];                                                                  \
		frame[0] = 1;                                                                                \
		burn(work);                                                                                  \
		if (depth)                                                                                   \
			name(depth - 1);                                                                     \
		sink = (unsigned long)frame[0];                                                              \
	}

RECURSION(narrow, 100, 10)
RECURSION(wider, 900, 90)
RECURSION(widest, 16000, 1500)

int main(void)
{
	for (ready();; widest(125)) {
		narrow(17000);
		wider(2000);
	}
}
