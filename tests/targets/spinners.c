/* As many threads as its argument says, which only compute. */
#include "target.h"

int main(int count, char **arguments)
{
	for (long left = strtol(arguments[count - 1], NULL, 10); left > 0; left--)
		start_thread(spinner, NULL);
	ready();
	await_nudge();
}
