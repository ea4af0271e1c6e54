/* Works, and at a nudge crashes with memory enough for its core file to take a while. */
#include "target.h"

#include <string.h>

enum { HELD_BYTES = 128 << 20 };

static void *volatile held;

int main(void)
{
	held = memset(malloc(HELD_BYTES), 1, HELD_BYTES);
	for (ready(); !is_nudged();)
		burn(10000);
	abort();
}
