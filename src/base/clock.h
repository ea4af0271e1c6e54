/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

/* -1 if the clock is gone, as a process's is when it has been reaped. */
static inline int64_t clock_read(clockid_t clock)
{
	struct timespec time;
	return clock_gettime(clock, &time) ? -1 : time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_of(int64_t ns)
{
	return ns > 0 ? (struct timespec){ ns / SECOND, ns % SECOND } : (struct timespec){ 0 };
}
