/* Work of 30 us between waits. The argument is "relay", for two threads that pass a byte to and fro, or a
 * number of sleeping threads. */
#include "target.h"

#include <string.h>
#include <sys/socket.h>

NAMED static void work(void)
{
	for (int64_t end = clock_ns(CLOCK_MONOTONIC) + 30000; clock_ns(CLOCK_MONOTONIC) < end;)
		burn(100);
}

NAMED static void *doze(void *unused)
{
	for (;; work())
		usleep(5000);
	return unused;
}

NAMED static void *relay(void *end)
{
	for (char byte; read(*(int *)end, &byte, 1) == 1;) {
		work();
		if (write(*(int *)end, &byte, 1) != 1)
			break;
	}
	exit(2);
}

int main(int count, char **arguments)
{
	static int ends[2];
	if (!strcmp(arguments[count - 1], "relay")) {
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || write(ends[0], "", 1) != 1)
			return 2;
		start_thread(relay, &ends[0]);
		start_thread(relay, &ends[1]);
	}
	for (long left = strtol(arguments[count - 1], NULL, 10); left > 0; left--)
		start_thread(doze, NULL);
	ready();
	await_nudge();
}
