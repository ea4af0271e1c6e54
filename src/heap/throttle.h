/* Widening the sampling interval so that waiting for pidprof costs the target little. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct throttle {
	uint64_t least_interval, interval;
	bool fixed; /* whatever it costs: only a full table widens it */
	bool limiting;
	int64_t credit_ns; /* what a burst may cost before the interval widens */
	int64_t window_start_ns, window_cost_ns;
	double window_bytes, window_samples;
};

void throttle_init(struct throttle *throttle, uint64_t interval, bool fixed, int64_t now_ns);

/* One sample, which stood for `bytes` and kept its thread for `service_ns`. */
void throttle_charge(struct throttle *throttle, double bytes, int64_t service_ns);

/* Call often. `live_samples` matters because the shared table has limited room. */
void throttle_adjust(struct throttle *throttle, int64_t now_ns, uint64_t live_samples);
