/* Runs every unit of the large program in turn. */
#include "../../tests/targets/target.h"

extern long (*const __start_units[])(void), (*const __stop_units[])(void);

int main(void)
{
	ready();
	for (;;)
		for (long (*const *unit)(void) = __start_units; unit < __stop_units; unit++)
			sink = (unsigned long)(*unit)();
}
