/* Which allocations are samples: each thread counts down a random number of bytes. */
#pragma once

#include "hook.h"

FAST struct countdown *own_countdown(void)
{
	return &area.private.countdowns[scatter(stub_thread_pointer()) >> 56];
}

/* True if this allocation may be a sample. The count never wraps, so a race cannot leave it huge. */
FAST bool counts_down(word size)
{
	struct countdown *countdown = own_countdown();
	word left = countdown->bytes;
	if (__builtin_expect(size > left, 0))
		return true;
	countdown->bytes = left - size;
	return false;
}

static void set_countdown(struct countdown *countdown, word bytes)
{
	word step = bytes < COUNTDOWN_STEP_BYTES ? bytes : COUNTDOWN_STEP_BYTES;
	countdown->bytes = step;
	countdown->later_bytes = bytes - step;
}

static void arm(struct countdown *countdown, word interval)
{
	word draw = scatter(scatter(++area.shared.draws) >> 17);
	countdown->interval = interval;
	set_countdown(countdown,
		      interval * area.shared.quantiles[(draw >> 40) % QUANTILES] >> QUANTILE_SHIFT);
}

/*
 * The interval at which the allocation is sampled, or 0 if it is not. A countdown has no memory, so it can be
 * drawn afresh without bias, but not because it has run out: that would discard a sample.
 */
static word decide(word size)
{
	struct countdown *countdown = own_countdown();
	if (!is_watched()) {
		countdown->bytes = countdown->later_bytes = countdown->interval = 0;
		return 0;
	}
	word wanted = area.shared.interval;
	if (!countdown->interval || (countdown->interval != wanted && size > COUNTDOWN_STEP_BYTES))
		arm(countdown, wanted);
	word interval = countdown->interval, left = countdown->bytes + countdown->later_bytes;
	if (size > left || interval != wanted)
		arm(countdown, wanted);
	else
		set_countdown(countdown, left - size);
	return size > left ? interval : 0;
}
