#include "sampler/threads/switch_time.h"

#include "sampler/threads/wakeup_time.h"

#include <math.h>
#include <sys/param.h>

#define BRIEF_TIMESLICE_NS (2 * WAKEUP_SPAN_NS)

/* By this much the weights may understate even work that probes can see. */
#define WEIGHT_ERROR 1.25

/* Enough samples that chance moves their sum by a twentieth. Older ones fade, since loads change. */
enum { REMEMBERED_SAMPLES = 400, DEVIATIONS_ALLOWED = 2 };

/* A tick and its probes may cut longer work into so many, with no wait. */
enum { SAMPLERS_TIMESLICES = 6 };

static void add_seen(struct seen_time *sum, struct seen_time more)
{
	sum->ns += more.ns;
	sum->variance += more.variance;
}

void switch_time_add_sample(struct switch_time *time, int64_t weight_ns)
{
	double weight = (double)weight_ns;
	add_seen(&time->since_visit, (struct seen_time){ weight, weight * weight });
}

static void fade(struct switch_time *time)
{
	time->brief.seen.ns /= 2;
	time->brief.seen.variance /= 2;
	time->brief.cpu_ns /= 2;
	time->brief.timeslices /= 2;
	time->all_timeslices /= 2;
	time->given_ns /= 2;
}

void switch_time_add_span(struct switch_time *time, int64_t cpu_ns, int64_t timeslices)
{
	struct seen_time *seen = &time->brief.seen;
	bool is_brief = cpu_ns < timeslices * BRIEF_TIMESLICE_NS;
	time->all_timeslices += (double)(is_brief ? timeslices : MAX(timeslices - SAMPLERS_TIMESLICES, 0));
	if (is_brief) {
		add_seen(seen, time->since_visit);
		time->brief.cpu_ns += (double)cpu_ns;
		time->brief.timeslices += (double)timeslices;
	}
	time->since_visit = (struct seen_time){ 0 };
	if (seen->ns * seen->ns > REMEMBERED_SAMPLES * seen->variance)
		fade(time);
}

static int64_t pay(struct switch_time *time, struct seen_time latest, int64_t change_ns)
{
	struct seen_time seen = time->brief.seen;
	add_seen(&seen, latest);
	double unseen_ns =
		time->brief.cpu_ns - WEIGHT_ERROR * (seen.ns + DEVIATIONS_ALLOWED * sqrt(seen.variance));
	if (unseen_ns > 0) {
		double owed_ns = unseen_ns * time->all_timeslices / time->brief.timeslices;
		change_ns = MAX(change_ns, llround(owed_ns - time->given_ns));
	}
	time->given_ns += (double)change_ns;
	return change_ns;
}

int64_t switch_time_pay(struct switch_time *time, struct cpu_sample wait, int64_t change_ns)
{
	time->last_wait = wait;
	return pay(time, time->since_visit, change_ns);
}

struct cpu_sample switch_time_settle(struct switch_time *time)
{
	struct cpu_sample rest = time->last_wait;
	time->last_wait.weight_ns = 0;
	/* As if one more sample came now, or having none would pass for proof that probes see nothing. */
	double weight = (double)rest.weight_ns;
	rest.weight_ns = rest.weight_ns ? pay(time, (struct seen_time){ weight, weight * weight }, 0) : 0;
	rest.is_addition = true;
	return rest;
}
