/* When ticks fall: one at a random instant of each slot, so that periodic work cannot hide. */
#pragma once

#include <stdint.h>

struct schedule {
	int64_t start_ns, rate_hz;
	int64_t slot;        /* of the next tick */
	int64_t due_ns;      /* of the next tick */
	int64_t quiet_slots; /* before that tick, which need none */
	uint64_t random;
};

/* The first tick is due at once. */
void schedule_init(struct schedule *schedule, int64_t start_ns, int rate_hz);

/* Takes the tick that is due. Returns the start of its slot, and counts the slots passed over. */
int64_t schedule_take(struct schedule *schedule, int64_t now_ns, int64_t *missed);

/* Puts the next tick off by the whole slots in that span. They are not missed, but quiet. */
void schedule_put_off(struct schedule *schedule, int64_t span_ns);

/* The same by a random span with that mean, if it is several slots. */
void schedule_put_off_about(struct schedule *schedule, int64_t span_ns);

/* Passes the quiet slots that began before `ns`, and returns how many. */
int64_t schedule_pass_quiet(struct schedule *schedule, int64_t ns);

/* Gives up the slots that ended before `ns`, and returns how many. */
int64_t schedule_skip_to(struct schedule *schedule, int64_t ns);
