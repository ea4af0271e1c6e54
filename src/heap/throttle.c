#include "heap/throttle.h"

#include "base/clock.h"

#include <math.h>
#include <sys/param.h>

/* A burst is sampled in full until it has cost the first, or lasted the second. */
#define BURST_NS (500 * MILLISECOND)
#define BURST_LENGTH_NS (2 * SECOND)
#define WINDOW_NS (50 * MILLISECOND)
#define LONG_WINDOW_NS (500 * MILLISECOND)
/* Two threads have to be woken for each sample, which pidprof cannot time. */
#define WAKING_NS (120 * MICROSECOND)
#define INTERVAL_LIMIT 0x1p32

enum { TIME_SHARE = 200, WINDOW_SAMPLES = 16, ROOMY_SAMPLES = 1 << 15 };

/* Up to this many, about one block in a thousand at most finds its bucket full. */
enum { FIXED_SAMPLES = 4 * ROOMY_SAMPLES };

void throttle_init(struct throttle *throttle, uint64_t interval, bool fixed, int64_t now_ns)
{
	*throttle = (struct throttle){ interval, interval, fixed, .credit_ns = BURST_NS,
				       .window_start_ns = now_ns };
}

void throttle_charge(struct throttle *throttle, double bytes, int64_t service_ns)
{
	/* A first sight of a stack is slow, and says nothing of what the next will cost. */
	throttle->window_cost_ns += MIN(service_ns, 2 * WAKING_NS) + WAKING_NS;
	throttle->window_bytes += bytes;
	throttle->window_samples++;
}

void throttle_adjust(struct throttle *throttle, int64_t now_ns, uint64_t live_samples)
{
	int64_t elapsed = now_ns - throttle->window_start_ns, allowed = elapsed / TIME_SHARE;
	/* A wide interval needs a longer window, or chance would widen it further. */
	if (elapsed <
	    (throttle->limiting && throttle->window_samples < WINDOW_SAMPLES ? LONG_WINDOW_NS : WINDOW_NS))
		return;
	int64_t excess = throttle->window_cost_ns - allowed;
	if (excess > allowed && !throttle->limiting)
		excess = MAX(excess, elapsed / (BURST_LENGTH_NS / BURST_NS));
	throttle->credit_ns = MAX(MIN(throttle->credit_ns - excess, BURST_NS), 0);
	throttle->limiting =
		!throttle->fixed &&
		(!throttle->credit_ns || (throttle->limiting && throttle->credit_ns < BURST_NS / 10));
	double affordable = throttle->window_samples > 0 ? (double)allowed * throttle->window_samples /
								   (double)throttle->window_cost_ns
							 : 1;
	double wanted = throttle->limiting ? throttle->window_bytes / affordable : 0;
	/* It narrows by steps, in case the load comes back, and doubles for each share of the table in use.
	 */
	double narrowed = (double)throttle->interval / (throttle->window_samples > 0 ? 2 : 4);
	if (throttle->fixed)
		live_samples -= MIN(live_samples, FIXED_SAMPLES - ROOMY_SAMPLES);
	double least = ldexp((double)throttle->least_interval, (int)(live_samples / ROOMY_SAMPLES));
	throttle->interval = (uint64_t)fmin(fmax(fmax(wanted, narrowed), least), INTERVAL_LIMIT);
	throttle->window_start_ns = now_ns;
	throttle->window_cost_ns = 0;
	throttle->window_bytes = throttle->window_samples = 0;
}
