/*
 * How much of a thread's CPU time is user time, by perf events that may sample only that.
 *
 * The kernel's own split comes from its ticks. Under a hypervisor they seldom fall in a context switch that
 * sets a timer, as perf events make each one do, so for short bursts it can be 20 points out.
 */
#pragma once

#include "proc/thread.h"

/* Start it zeroed. */
struct user_time {
	int64_t since_ns, cpu_before_ns; /* when counting began, and the thread's CPU time until then */
	int64_t samples, sampled_ns;
};

/* For every sample that the kernel took, whether it is kept or not. */
void user_time_add_sample(struct user_time *time, struct thread_files *files, int64_t taken_ns,
			  int64_t period_ns);

/* The kernel's share of system time, raised to the least that the samples allow. Starts a new
 * count. */
double user_time_correct(struct user_time *time, struct thread_files *files, double kernels_share);
