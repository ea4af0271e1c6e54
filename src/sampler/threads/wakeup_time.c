#include "sampler/threads/wakeup_time.h"

#include "base/alloc.h"

#include <math.h>
#include <sys/param.h>

/* The shortest span in which a wakeup is seen to end. */
#define LEAST_SPAN_NS (8 * MICROSECOND)

static int64_t chance_ns(const struct wakeup_time *time)
{
	enum { DEVIATIONS_KEPT = 3 };
	return DEVIATIONS_KEPT * llround(sqrt(time->variance));
}

static void add_unseen(struct wakeup_time *time, double weight)
{
	time->variance += weight * weight;
	time->unseen_ns += llround(weight);
	/* Timeslices that end within the spans make it fall, which must not hide a later load's wakeups. */
	time->unseen_ns = MAX(time->unseen_ns, -chance_ns(time));
	/* Nor may the wakeups of threads that are never found waiting pile up, and fall on some other's
	 * sample. */
	time->unseen_ns = MIN(time->unseen_ns, chance_ns(time));
}

void wakeup_time_add_sample(struct wakeup_time *time, int64_t weight_ns, struct timeslice timeslice)
{
	enum { EXTRAPOLATION_LIMIT = 4 };
	if (timeslice.usual_length_ns < 2 * LEAST_SPAN_NS)
		return;
	time->samples++;
	if (timeslice.age_ns == AGE_UNKNOWN)
		return;
	time->samples_with_age++;
	/* Probes miss the last fifth of a brief timeslice, so the second span should end before that. */
	int64_t span_ns = MIN(MAX(timeslice.usual_length_ns * 2 / 5, LEAST_SPAN_NS), WAKEUP_SPAN_NS);
	if (timeslice.age_ns >= 2 * span_ns)
		return;
	double weight = (double)weight_ns *
			MIN((double)time->samples / (double)time->samples_with_age, EXTRAPOLATION_LIMIT);
	/* A sample in the second span stands for weight / span_ns wakeups, and so for as many timers. */
	double timer_share = (double)MIN(timeslice.timer_cost_ns, span_ns) / (double)span_ns;
	add_unseen(time, timeslice.age_ns < span_ns ? -weight : weight * (1 + timer_share));
}

void wakeup_time_add_missed(struct wakeup_time *time, int64_t weight_ns)
{
	add_unseen(time, (double)weight_ns);
}

int64_t wakeup_time_adjust(struct wakeup_time *time, int64_t weight_ns)
{
	/* A later shortfall takes back what chance has added. */
	int64_t change_ns = MAX(time->unseen_ns, -MIN(time->returnable_ns, weight_ns - 1));
	time->unseen_ns -= change_ns;
	time->returnable_ns = MIN(time->returnable_ns + change_ns, chance_ns(time));
	return weight_ns + change_ns;
}

bool wait_sites_contain(const struct wait_sites *sites, const struct registers *registers)
{
	for (size_t i = 0; i < MIN(sites->added, COUNT_OF(sites->sites)); i++)
		if (sites->sites[i].pc == registers->value[REGISTER_PC] &&
		    sites->sites[i].sp == registers->value[REGISTER_SP])
			return true;
	return false;
}

void wait_sites_add(struct wait_sites *sites, const struct registers *registers)
{
	if (!wait_sites_contain(sites, registers))
		sites->sites[sites->added++ % COUNT_OF(sites->sites)] =
			(struct wait_site){ registers->value[REGISTER_PC], registers->value[REGISTER_SP] };
}
