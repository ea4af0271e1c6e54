/* A plain chain of calls, one of them inlined. */
#include "stay.h"

CALLS(inner, stay())

static inline __attribute__((always_inline)) void folded_in(void)
{
	inner(); /* line of folded_in */
	KEEP_FRAME();
}

NAMED static void outer(void)
{
	folded_in(); /* line of outer */
	KEEP_FRAME();
}

int main(void)
{
	outer();
	return 0;
}
