#include "sampler/scheduling/schedule.h"

#include "base/clock.h"
#include "base/random.h"

#include <sys/param.h>

#define LAG_LIMIT_NS (50 * MILLISECOND)

void schedule_init(struct schedule *schedule, int64_t start_ns, int rate_hz)
{
	*schedule = (struct schedule){
		.start_ns = start_ns, .rate_hz = rate_hz, .due_ns = start_ns, .random = (uint64_t)start_ns
	};
}

static int64_t slot_start(const struct schedule *schedule, int64_t slot)
{
	return schedule->start_ns + slot / schedule->rate_hz * SECOND +
	       slot % schedule->rate_hz * SECOND / schedule->rate_hz;
}

static int64_t slot_at(const struct schedule *schedule, int64_t ns)
{
	int64_t elapsed = ns - schedule->start_ns;
	return elapsed / SECOND * schedule->rate_hz + elapsed % SECOND * schedule->rate_hz / SECOND;
}

int64_t schedule_skip_to(struct schedule *schedule, int64_t ns)
{
	int64_t skipped = MAX(slot_at(schedule, ns) - schedule->slot, 0);
	schedule->slot += skipped;
	return skipped;
}

void schedule_put_off(struct schedule *schedule, int64_t span_ns)
{
	int64_t period = SECOND / schedule->rate_hz;
	schedule->quiet_slots = span_ns / period;
	schedule->due_ns += schedule->quiet_slots * period;
}

void schedule_put_off_about(struct schedule *schedule, int64_t span_ns)
{
	enum { LEAST_SLOTS = 3 };
	if (span_ns / (SECOND / schedule->rate_hz) > LEAST_SLOTS)
		schedule_put_off(schedule,
				 span_ns / 2 + (int64_t)random_below(&schedule->random, (uint64_t)span_ns));
}

int64_t schedule_pass_quiet(struct schedule *schedule, int64_t ns)
{
	int64_t passed = MIN(MAX(slot_at(schedule, ns - 1) + 1 - schedule->slot, 0), schedule->quiet_slots);
	schedule->slot += passed;
	schedule->quiet_slots -= passed;
	return passed;
}

int64_t schedule_take(struct schedule *schedule, int64_t now_ns, int64_t *missed)
{
	*missed += schedule_skip_to(schedule, now_ns - LAG_LIMIT_NS);
	int64_t start = slot_start(schedule, schedule->slot++), next = slot_start(schedule, schedule->slot);
	int64_t period = SECOND / schedule->rate_hz,
		jitter = (int64_t)random_below(&schedule->random, (uint64_t)period);
	/* Late ticks are made up at twice the rate: taken back to back they would all see the same thing. */
	schedule->due_ns = next + period < now_ns ? now_ns + period / 4 + jitter / 2 : next + jitter;
	return start;
}
