/* Given a line, it is woken while a real-time child keeps their one CPU for 300 ms. Says when it ran. */
#include "target.h"

#include <sched.h>

NAMED static void await_child(int fd)
{
	if (read(fd, &(char){ 0 }, 1) != 1)
		exit(2);
	KEEP_FRAME();
}

int main(void)
{
	int ends[2];
	if (pipe(ends))
		return 2;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (fork()) {
		await_child(ends[0]);
		ready();
		sleeper(NULL);
	}
	puts(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) ? "refused" : "real-time");
	fflush(stdout);
	await_nudge();
	int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + 300000000;
	if (write(ends[1], "", 1) != 1)
		return 2;
	while (clock_ns(CLOCK_MONOTONIC) < end_ns)
		continue;
}
