/* Two static functions of one name. Each half is compiled with -DCALLER=often or seldom. */
#include "target.h"

void often(void);
void seldom(void);

#ifdef CALLER
#define QUOTE(word) #word
#define TEXT(word) QUOTE(word)
#line 100 TEXT(CALLER)

NAMED static void helper(void)
{
	for (int round = 0; round < 100000; round++)
		sink = sink + 1;
}

void CALLER(void)
{
	helper();
	KEEP_FRAME();
}
#else
int main(void)
{
	for (ready();; seldom())
		for (int i = 0; i < 3; i++)
			often();
}
#endif
