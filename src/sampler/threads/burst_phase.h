/*
 * Whether a thread is in a phase of brief bursts.
 *
 * Samples miss part of each switch to a thread; see wakeup_time.h. So in such a phase they stand for more CPU
 * time than they do in steady work, and each kind of phase must share its own CPU time among its own samples.
 * A phase is judged by the span before it, so that a sample cannot sway its own weight.
 */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

/* In a shorter burst, the microseconds that samples miss can be over a twentieth. */
#define MEASURABLE_BURST_NS (100 * MICROSECOND)

/* Start it zeroed. */
struct burst_phase {
	bool is_brief;
	int64_t changed_ns, judged_ns;
	int64_t cpu_ns, timeslices; /* since it was judged */
	int64_t brief_cpu_ns;       /* of all its brief phases, until the caller takes it */
};

/* Call it at each visit, with what the thread has used since the last. */
void burst_phase_add(struct burst_phase *phase, int64_t cpu_ns, int64_t timeslices, int64_t now_ns);

/* For a time that is no older than the phase before the present one. */
static inline bool burst_phase_was_brief(const struct burst_phase *phase, int64_t ns)
{
	return phase->is_brief == (ns >= phase->changed_ns);
}
