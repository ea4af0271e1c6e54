#include "sampler/threads/switch_time.h"

#include "sampler/threads/burst_phase.h"

#include <math.h>
#include <sys/param.h>

/* Probes cover a shorter span less well, and the sampler's own switches would make its work look brief. */
#define LEAST_SPAN_NS (2 * MILLISECOND)

/* Of a switch there and back, even under a busy hypervisor. More would have another cause. */
#define MOST_UNSEEN_NS (50 * MICROSECOND)

/* The sampler's wakings set off the target's timers that have slack, so more than a fair part of the work may
 * fall where probes are blind. */
#define LEAST_WEIGHT_ERROR 0.1
#define WEIGHT_ERROR_IF_BLIND 0.4

/* Enough samples that chance moves their sum by a twentieth. */
enum { REMEMBERED_SAMPLES = 400, DEVIATIONS_ALLOWED = 2 };

/* For each visit, a tick and its probes may cut longer work into so many, with no wait. */
enum { SAMPLERS_TIMESLICES = 3 };

static void add_sums(struct switch_sums *to, struct switch_sums more, double factor)
{
	to->seen_ns += factor * more.seen_ns;
	to->variance += factor * more.variance;
	to->error_ns += factor * more.error_ns;
	to->cpu_ns += factor * more.cpu_ns;
	to->timeslices += factor * more.timeslices;
}

void switch_time_add_sample(struct switch_time *time, int64_t weight_ns, double blind_share)
{
	double weight = (double)weight_ns;
	time->span.seen_ns += weight;
	time->span.variance += weight * weight;
	time->span.error_ns += weight * (LEAST_WEIGHT_ERROR + WEIGHT_ERROR_IF_BLIND * blind_share);
	/* A probe's stop adds two timeslices and some CPU time. One of the two allows for that time, or spans
	 * with samples would more often be judged long, and probes would seem to see too little of the rest.
	 */
	time->span.timeslices--;
}

void switch_time_add_inferred(struct switch_time *time, int64_t inferred_ns)
{
	time->inferred_ns += (double)inferred_ns;
}

void switch_time_begin_span(struct switch_time *time, int64_t now_ns)
{
	time->span = (struct switch_sums){ 0 };
	time->span_start_ns = now_ns;
	time->span_visits = 0;
}

void switch_time_add_visit(struct switch_time *time, struct switch_visit visit)
{
	struct switch_sums *span = &time->span;
	span->cpu_ns += (double)visit.cpu_ns;
	span->timeslices += (double)visit.timeslices;
	time->span_visits++;
	time->probe_weight_ns = (double)visit.probe_weight_ns;
	if (visit.ns - time->span_start_ns < LEAST_SPAN_NS)
		return;
	if (span->cpu_ns < span->timeslices * MEASURABLE_BURST_NS)
		add_sums(&time->brief, *span, 1);
	else
		span->timeslices =
			MAX(span->timeslices - (double)(SAMPLERS_TIMESLICES * time->span_visits), 0);
	time->all_timeslices += span->timeslices;
	add_sums(&time->untaken, *span, 1);
	time->untaken_in_brief_phase += visit.in_brief_phase ? span->timeslices : 0;
	switch_time_begin_span(time, visit.ns);
}

static double unseen_ns_per_timeslice(const struct switch_time *time)
{
	const struct switch_sums *brief = &time->brief;
	if (brief->timeslices < 1)
		return 0;
	double excess_ns = MIN(brief->cpu_ns - brief->seen_ns, brief->timeslices * MOST_UNSEEN_NS) -
			   MAX(time->inferred_ns, 0) * brief->timeslices / time->all_timeslices;
	/* As with one more sample, or having none would pass for proof that probes see nothing. */
	double chance_ns = sqrt(brief->variance + time->probe_weight_ns * time->probe_weight_ns),
	       margin_ns = hypot(DEVIATIONS_ALLOWED * chance_ns, brief->error_ns);
	return excess_ns > margin_ns ? (excess_ns - margin_ns * margin_ns / excess_ns) / brief->timeslices
				     : 0;
}

/* Switches may have become cheaper since the older spans, and must not take the time of work that was seen.
 */
static double most_unseen_ns_per_timeslice(const struct switch_sums *sums)
{
	double least_seen_ns =
		sums->seen_ns > 0
			? sums->seen_ns / (1 + DEVIATIONS_ALLOWED * sqrt(sums->variance) / sums->seen_ns)
			: 0;
	return MAX(sums->cpu_ns - least_seen_ns, 0) / MAX(sums->timeslices, 1);
}

struct switch_cost switch_time_take(struct switch_time *time)
{
	double each_ns = fmin(unseen_ns_per_timeslice(time), most_unseen_ns_per_timeslice(&time->untaken));
	struct switch_cost cost = { llround(each_ns * time->untaken.timeslices),
				    llround(each_ns * time->untaken_in_brief_phase) };
	time->untaken = (struct switch_sums){ 0 };
	time->untaken_in_brief_phase = 0;
	while (time->brief.seen_ns * time->brief.seen_ns > REMEMBERED_SAMPLES * time->brief.variance) {
		add_sums(&time->brief, time->brief, -0.5);
		time->all_timeslices /= 2;
		time->inferred_ns /= 2;
	}
	return cost;
}
