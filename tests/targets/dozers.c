/* As many threads as its argument says, each of which wakes for a moment fifty times a second. */
#include "target.h"

NAMED static void *doze(void *unused)
{
	for (;; burn(1000))
		usleep(20000);
	return unused;
}

int main(int count, char **arguments)
{
	for (long left = strtol(arguments[count - 1], NULL, 10); left > 0; left--)
		start_thread(doze, NULL);
	ready();
	await_nudge();
}
