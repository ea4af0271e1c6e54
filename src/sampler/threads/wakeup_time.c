#include "sampler/threads/wakeup_time.h"

#include "base/alloc.h"

#include <math.h>
#include <sys/param.h>

static void add_unseen(struct wakeup_time *time, double weight)
{
	enum { DEVIATIONS_KEPT = 3 };
	time->variance += weight * weight;
	time->unseen_ns += llround(weight);
	/* Timeslices that end within the spans make it fall, which must not hide a later load's wakeups. */
	int64_t chance_ns = DEVIATIONS_KEPT * llround(sqrt(time->variance));
	time->unseen_ns = MAX(time->unseen_ns, -chance_ns);
	/* Nor may the wakeups of threads that are never found waiting pile up, and fall on some other's
	 * sample. */
	time->unseen_ns = MIN(time->unseen_ns, chance_ns);
}

void wakeup_time_add_sample(struct wakeup_time *time, int64_t weight_ns, int64_t age_ns,
			    int64_t timer_cost_ns)
{
	enum { EXTRAPOLATION_LIMIT = 4 };
	time->samples++;
	if (age_ns == AGE_UNKNOWN)
		return;
	time->samples_with_age++;
	if (age_ns >= 2 * WAKEUP_SPAN_NS)
		return;
	double weight = (double)weight_ns *
			MIN((double)time->samples / (double)time->samples_with_age, EXTRAPOLATION_LIMIT);
	/* A sample in the second span stands for weight / WAKEUP_SPAN_NS wakeups, each of which set a timer.
	 */
	double timer_share = (double)MIN(timer_cost_ns, WAKEUP_SPAN_NS) / WAKEUP_SPAN_NS;
	add_unseen(time, age_ns < WAKEUP_SPAN_NS ? -weight : weight * (1 + timer_share));
}

void wakeup_time_add_missed(struct wakeup_time *time, int64_t weight_ns)
{
	add_unseen(time, (double)weight_ns);
}

int64_t wakeup_time_take(struct wakeup_time *time)
{
	/* What is taken cannot be given back, so as much as chance explains is left, until it is clear that
	 * more will come. */
	int64_t left_ns = MAX(llround(sqrt(time->variance)) - time->taken_ns / 2, 0),
		taken_ns = MAX(time->unseen_ns - left_ns, 0);
	time->unseen_ns -= taken_ns;
	time->taken_ns += taken_ns;
	return taken_ns;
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
