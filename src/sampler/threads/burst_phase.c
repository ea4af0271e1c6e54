#include "sampler/threads/burst_phase.h"

/* Several of the kernel's ticks, since a running thread's CPU time lags by up to one. */
#define JUDGED_SPAN_NS (16 * MILLISECOND)

/* A longer burst that has only just begun looks brief too. */
enum { LEAST_TIMESLICES = 4 };

void burst_phase_add(struct burst_phase *phase, int64_t cpu_ns, int64_t timeslices, int64_t now_ns)
{
	phase->brief_cpu_ns += phase->is_brief ? cpu_ns : 0;
	phase->timeslices += timeslices;
	/* Steady work soon outweighs a brief phase's own samples, so one sign of it ends the phase. */
	bool is_steady = cpu_ns >= (timeslices + LEAST_TIMESLICES) * MEASURABLE_BURST_NS;
	phase->cpu_ns += cpu_ns;
	if (!is_steady &&
	    (now_ns - phase->judged_ns < JUDGED_SPAN_NS || phase->timeslices < LEAST_TIMESLICES))
		return;
	bool is_brief = !is_steady && phase->cpu_ns < phase->timeslices * MEASURABLE_BURST_NS;
	if (is_brief != phase->is_brief)
		phase->changed_ns = now_ns;
	phase->is_brief = is_brief;
	phase->judged_ns = now_ns;
	phase->cpu_ns = phase->timeslices = 0;
}
