/* Holds a thread at the end of a known chain of calls, in the way that the variable STAY names. */
#pragma once

#include "target.h"

#include <string.h>
#include <sys/epoll.h>

NAMED static void stay(void)
{
	const char *how = getenv("STAY");
	ready();
	if (!how || strcmp(how, "read") == 0) {
		await_nudge();
	} else if (strcmp(how, "epoll_wait") == 0) {
		/* A stop would break this wait, so its stack must be walked without most registers. */
		struct epoll_event event;
		epoll_wait(epoll_create1(0), &event, 1, 1000000);
		exit(1);
	} else if (strcmp(how, "pause") == 0) {
		pause();
	} else if (strcmp(how, "clock") == 0) {
		for (;;)
			sink = clock_ns(CLOCK_MONOTONIC);
	} else {
		for (;;)
			burn(100000);
	}
	KEEP_FRAME();
}

#define CALLS(caller, callee)                                                                                \
	NAMED static void caller(void)                                                                       \
	{                                                                                                    \
		callee;                                                                                      \
		KEEP_FRAME();                                                                                \
	}
