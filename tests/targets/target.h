/* What the test targets share. Each is one behaviour; those that check themselves exit 0 or 1. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function whole and under its own name. */
#ifdef __clang__
#define NAMED __attribute__((noinline, used))
#else
#define NAMED __attribute__((noipa, used))
#endif

static volatile unsigned long sink;

/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* Permits tracing under Yama and tells the test to go ahead. */
static inline void ready(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	puts("ready");
	fflush(stdout);
}

/* Waits for the test to write a line. */
static inline void await_nudge(void)
{
	for (char byte = 0; byte != '\n';)
		if (read(STDIN_FILENO, &byte, 1) != 1)
			exit(2);
}

static inline int is_nudged(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	return poll(&input, 1, 0);
}

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, body, argument))
		exit(2);
	return thread;
}

NAMED static void burn(long rounds)
{
	while (rounds--)
		sink = sink + 1;
}

NAMED static void *spinner(void *unused)
{
	for (;;)
		burn(100000);
	return unused;
}

NAMED static void *sleeper(void *unused)
{
	for (;;)
		pause();
	return unused;
}
