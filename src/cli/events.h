/* Signals as events, so that none can catch pidprof with the target in its hands. */
#pragma once

#include <stdint.h>

enum wake { WAKE_TIMEOUT, WAKE_READABLE, WAKE_END, WAKE_SUSPEND, WAKE_WRITE_NOW, WAKE_RESIZE };

/* Blocks the signals, in threads created later too, and returns the descriptor that reports them. */
int events_open(void);

/* A descriptor to wait for may be -1. */
enum wake events_wait_either(int events, int fd, int other_fd, int64_t deadline_ns);

static inline enum wake events_wait(int events, int fd, int64_t deadline_ns)
{
	return events_wait_either(events, fd, -1, deadline_ns);
}

/* Does what Ctrl-Z would have done, and returns when pidprof is continued. */
void events_suspend(void);

/* Gives the signals that end or suspend a program their usual effect again. */
void events_close(int events);

/* To be called, in a signal handler, when a signal such as Ctrl-\ ends pidprof with no results. */
void events_before_dying(void (*clean_up)(void));
