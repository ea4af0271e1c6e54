/*
 * The kernel's CPU-clock events. A timer runs while a thread has a CPU, and its interrupt copies the thread's
 * registers and stack into a ring, so nothing is stopped. New threads inherit their creator's events. The
 * kernel gives inherited events a ring only if each is bound to one CPU, so a thread has one for every CPU.
 */
#pragma once

#include "perf/ring.h"

#include <sys/types.h>

/* A record's size has 16 bits, so the kernel copies a little under the most. */
enum { PERF_LEAST_STACK_BYTES = 8 << 10, PERF_MOST_STACK_BYTES = (64 << 10) - 8 };

/* Whose time the kernel lets pidprof sample. */
enum perf_access { PERF_NO_TIME, PERF_USER_TIME, PERF_ALL_TIME };

struct perf_options {
	int64_t period_ns;    /* of a thread's CPU time */
	uint32_t stack_bytes; /* to copy */
	enum perf_access access;
	bool kernel_frames, subprocesses;
	bool user_frames; /* by frame pointers, as well as the copy */
};

static inline bool perf_takes_chain(const struct perf_options *options)
{
	return options->kernel_frames || options->user_frames;
}

/* Start it zeroed. */
struct perf_events {
	struct perf_options options;
	VEC(struct perf_ring) rings;
	VEC(int) fds;
};

/* `why` explains PERF_NO_TIME. */
enum perf_access perf_find_access(struct error *why);

size_t perf_events_needed(size_t threads);

/* Makes the rings, for about that many threads. */
must_check bool perf_events_open(struct perf_events *events, const struct perf_options *options,
				 size_t threads, struct error *err);

/* Starts sampling a thread. It is no failure if the thread has ended. */
must_check bool perf_events_add(struct perf_events *events, pid_t tid, struct error *err);

/* May be called twice. */
void perf_events_close(struct perf_events *events);

/* For how long a ring can be left unread while its CPU is fully used. */
int64_t perf_events_capacity_ns(const struct perf_events *events);
