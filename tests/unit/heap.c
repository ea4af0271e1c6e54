#include "unit.h"

#include "base/clock.h"
#include "heap/throttle.h"

enum { INTERVAL = 512 << 10, STEPS_A_SECOND = 100 };

/* Plays a target that allocates at a steady pace, and returns how many samples a second that came to. */
static double play(struct throttle *throttle, int64_t *now_ns, int seconds, double bytes_a_second)
{
	double bytes = 0, samples = 0;
	for (int step = 0; step < seconds * STEPS_A_SECOND; step++) {
		bytes += bytes_a_second / STEPS_A_SECOND;
		while (bytes >= (double)throttle->interval) {
			bytes -= (double)throttle->interval;
			throttle_charge(throttle, (double)throttle->interval, 60 * MICROSECOND);
			samples++;
		}
		throttle_adjust(throttle, *now_ns += SECOND / STEPS_A_SECOND, 0);
	}
	return samples / seconds;
}

TEST(a_fixed_interval_widens_only_for_room)
{
	struct throttle throttle;
	int64_t now_ns = 0;
	throttle_init(&throttle, INTERVAL, true, now_ns);
	assert_in_range(play(&throttle, &now_ns, 20, 2000. * INTERVAL), 1999, 2000);
	throttle_adjust(&throttle, now_ns += SECOND, (1 << 17) - 1);
	assert_int_equal(throttle.interval, INTERVAL);
	throttle_adjust(&throttle, now_ns + SECOND, 1 << 17);
	assert_int_equal(throttle.interval, 2 * INTERVAL);
}

TEST(the_interval_widens_after_a_burst_and_narrows_in_calm)
{
	struct throttle throttle;
	int64_t now_ns = 0;
	throttle_init(&throttle, INTERVAL, false, now_ns);
	assert_in_range(play(&throttle, &now_ns, 1, 200. * INTERVAL), 199, 200);
	play(&throttle, &now_ns, 2, 200. * INTERVAL);
	assert_in_range(play(&throttle, &now_ns, 60, 200. * INTERVAL), 15, 35);
	play(&throttle, &now_ns, 10, INTERVAL);
	assert_int_equal(throttle.interval, INTERVAL);
}
