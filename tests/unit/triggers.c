/* When the flight recorder writes. */
#include "unit.h"

#include "base/clock.h"
#include "cli/flight/triggers.h"
#include "profile/columns.h"

enum { STRETCHES_IN_A_SECOND = 8 };

static bool fires(struct triggers *triggers, bool is_busy)
{
	scoped_profile stretch;
	profile_init(&stretch);
	profile_add_column(&stretch, COLUMN_CPU, "nanoseconds");
	stretch.facts.duration_ns = SECOND / STRETCHES_IN_A_SECOND;
	profile_add_sample(&stretch, (struct sample){ 0 }, &(int64_t){ is_busy * stretch.facts.duration_ns });
	return triggers_check(triggers, &stretch, false);
}

TEST(a_busy_second_fires_once_wherever_it_begins)
{
	const struct options options = { .flight.cpu_percent = 90 };
	for (int start = 0; start <= 2 * STRETCHES_IN_A_SECOND; start++) {
		scoped(triggers_deinit) struct triggers triggers;
		triggers_init(&triggers, &options, NULL);
		for (int at = 0, end = start + STRETCHES_IN_A_SECOND; at < 4 * STRETCHES_IN_A_SECOND; at++)
			assert_int_equal(fires(&triggers, start <= at && at < end), at == end - 1);
	}
}
