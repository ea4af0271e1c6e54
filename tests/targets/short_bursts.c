/* Work of 30 us between waits. The argument is "relay", for two threads that pass a byte to and fro;
 * "served", for one that another process wakes; or a number of sleeping threads. After "timed", each line of
 * input is answered with the work's share of the CPU time since the line before; otherwise a line starts
 * steady work. */
#include "target.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#ifndef WORK_NS
#define WORK_NS 30000
#endif

#ifndef PAUSE_US
#define PAUSE_US 100
#endif

static bool is_timed;
static _Atomic int64_t worked_ns;

NAMED static void work(void)
{
	for (int64_t end = clock_ns(CLOCK_MONOTONIC) + WORK_NS; clock_ns(CLOCK_MONOTONIC) < end;)
		burn(100);
}

static int64_t cpu_time_if_timed(void)
{
	return is_timed ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
}

static void time_work(void)
{
	int64_t start_ns = cpu_time_if_timed();
	work();
	int64_t end_ns = cpu_time_if_timed(), clock_call_ns = cpu_time_if_timed() - end_ns;
	worked_ns += end_ns - start_ns - clock_call_ns;
}

NAMED static void *doze(void *unused)
{
	for (;; time_work())
		usleep(5000);
	return unused;
}

NAMED static void *relay(void *end)
{
	for (char byte; read(*(int *)end, &byte, 1) == 1;) {
		time_work();
		if (write(*(int *)end, &byte, 1) != 1)
			break;
	}
	exit(2);
}

/* It ends with the server, since its write then fails. */
static void start_client(int ends[2])
{
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		exit(2);
	if (fork())
		return;
	close(ends[0]);
	for (char byte = 0; write(ends[1], &byte, 1) == 1 && read(ends[1], &byte, 1) == 1;)
		usleep(PAUSE_US);
	_exit(0);
}

int main(int count, char **arguments)
{
	static int ends[2];
	is_timed = !strcmp(arguments[1], "timed");
	if (!strcmp(arguments[count - 1], "relay")) {
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || write(ends[0], "", 1) != 1)
			return 2;
		start_thread(relay, &ends[0]);
		start_thread(relay, &ends[1]);
	}
	if (!strcmp(arguments[count - 1], "served")) {
		start_client(ends);
		start_thread(relay, &ends[0]);
	}
	for (long left = strtol(arguments[count - 1], NULL, 10); left > 0; left--)
		start_thread(doze, NULL);
	ready();
	await_nudge();
	for (int64_t before_ns = 0; is_timed; await_nudge()) {
		int64_t now_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
		printf("%f\n", 100.0 * (double)atomic_exchange(&worked_ns, 0) / (double)(now_ns - before_ns));
		fflush(stdout);
		before_ns = now_ns;
	}
	spinner(NULL);
}
