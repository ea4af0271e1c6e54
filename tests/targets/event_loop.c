/*
 * An event loop that does what each line on its input says, and then says "ready": "stall" is one job of 600
 * ms, "jobs" sixty of 10 ms with a brief wait between them, "nap" a sleep of 600 ms, "spin" work until the
 * next line, and "grow" 64 MiB more memory.
 */
#include "target.h"

#include <string.h>

static void work_for(int64_t milliseconds)
{
	for (int64_t end = clock_ns(CLOCK_MONOTONIC) + milliseconds * 1000000;
	     clock_ns(CLOCK_MONOTONIC) < end;)
		burn(20000);
}

NAMED static void compact(void)
{
	work_for(600);
	KEEP_FRAME();
}

NAMED static void small_job(void)
{
	work_for(10);
	KEEP_FRAME();
}

NAMED static void nap(void)
{
	usleep(600000);
	KEEP_FRAME();
}

static void *volatile grown;

NAMED static void handle(const char *line, int *jobs)
{
	enum { GROWTH_BYTES = 64 << 20 };
	if (strcmp(line, "stall\n") == 0)
		compact();
	else if (strcmp(line, "nap\n") == 0)
		nap();
	else if (strcmp(line, "grow\n") == 0 && (grown = malloc(GROWTH_BYTES)))
		memset(grown, 1, GROWTH_BYTES);
	*jobs = strcmp(line, "jobs\n") == 0 ? 60 : 0;
	if (!*jobs)
		ready();
	while (strcmp(line, "spin\n") == 0 && !is_nudged())
		work_for(20);
}

NAMED static void event_loop(void)
{
	char line[16];
	for (int jobs = 0;;) {
		fd_set input;
		FD_ZERO(&input);
		FD_SET(STDIN_FILENO, &input);
		if (select(1, &input, NULL, NULL, &(struct timeval){ 0, jobs ? 100 : 8000 }) == 1) {
			if (!fgets(line, sizeof line, stdin))
				return;
			handle(line, &jobs);
		} else if (jobs) {
			small_job();
			if (!--jobs)
				ready();
		}
	}
}

int main(void)
{
	ready();
	event_loop();
	return 0;
}
