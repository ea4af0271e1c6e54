#include "sampler/threads/user_time.h"

#include "base/clock.h"

#include <math.h>

/* A sample is also missed if a switch overtakes its interrupt, or while events are reopened. */
#define MISSED_SHARE 0.04

/* With fewer, the unfinished period on each CPU would matter. */
enum { LEAST_SAMPLES = 20 };

void user_time_add_sample(struct user_time *time, struct thread_files *files, int64_t taken_ns,
			  int64_t period_ns)
{
	struct schedstat now;
	if (!time->since_ns && thread_read_schedstat(files, &now))
		*time = (struct user_time){ clock_now(), .cpu_before_ns = now.cpu_ns };
	if (!time->since_ns || taken_ns < time->since_ns)
		return;
	time->samples++;
	time->sampled_ns += period_ns;
}

double user_time_correct(struct user_time *time, struct thread_files *files, double kernels_share)
{
	struct user_time counted = *time;
	struct schedstat now;
	*time = (struct user_time){ 0 };
	if (counted.samples < LEAST_SAMPLES || !thread_read_schedstat(files, &now) ||
	    now.cpu_ns - counted.cpu_before_ns <= counted.sampled_ns)
		return kernels_share;
	double user = (double)counted.sampled_ns / (double)(now.cpu_ns - counted.cpu_before_ns),
	       deviation = user * sqrt((1 - user) / (double)counted.samples);
	return fmax(kernels_share, 1 - user - MISSED_SHARE - deviation);
}
