/* As many threads as its last argument says, which only compute; with another argument, they make calls too.
 */
#include "target.h"

NAMED static void *caller(void *unused)
{
	for (;; getppid())
		burn(100);
	return unused;
}

int main(int count, char **arguments)
{
	for (long left = strtol(arguments[count - 1], NULL, 10); left > 0; left--)
		start_thread(count > 2 ? caller : spinner, NULL);
	ready();
	await_nudge();
}
