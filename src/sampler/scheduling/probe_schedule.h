/*
 * When and where probes fall; engine/probe.h says what they are. A probe sees one CPU, so there is about one
 * for each tick and each CPU in use, on a random one of those.
 *
 * The gaps are exponential. When the sampler goes to sleep the scheduler often starts a thread that has been
 * waiting, so evenly spread probes would miss the beginnings of bursts.
 *
 * The CPU is drawn anew after each probe and tick, since a thread that the sampler has displaced tends to
 * move to another with the rest of its burst.
 *
 * As a rule it moves there before the sleep, whether or not a probe falls in it. But if all are busy its
 * arrival starts a waiting thread too, and a later probe would find too many long bursts that have just
 * begun. So there it moves only when the probe is due, and the arrival is the probe.
 *
 * Such a move takes another CPU for the last microseconds before the probe. Threads that wake meanwhile are
 * sent to the probed CPU if it idles, and those that the other CPU would have woken are not woken. So it
 * would mislead about idle CPUs and short timeslices. Nor can a sampler that is not punctual preempt on
 * arrival.
 */
#pragma once

#include "base/clock.h"
#include "proc/machine_load.h"
#include "sampler/scheduling/cpu_pinning.h"

#define LONG_TIMESLICE_NS (100 * MICROSECOND)

/* The CPU time that the target's threads have lately used. Each time is a part of the one before. */
struct load {
	int64_t all_ns;
	int64_t probed_ns; /* by those that wait or make system calls, and that only stops can sample */
	int64_t brief_ns;  /* in short bursts, by native code */
	int64_t all_bursts, brief_bursts;
	int64_t span_ns;       /* in which they did */
	int64_t long_ns;       /* the part of `probed_ns` in timeslices of LONG_TIMESLICE_NS or more */
	int64_t outranking_ns; /* the part of it by real-time threads that do not give way to the sampler */
};

/* No probe can fall while the sampler works or has just gone to sleep, but threads run on. */
struct probe_coverage {
	int64_t woke_ns, slept_ns;
	int64_t open_from_ns, open_until_ns; /* when a probe could fall in this sleep */
	/* Recent sums: of such times, and of those in which threads could run. */
	int64_t open_ns, runnable_ns;
};

/* Start it zeroed, but for `machine`. */
struct probe_schedule {
	struct machine_load machine;
	struct probe_coverage coverage;
	struct load load;
	cpu_set_t cpus;        /* that are being probed */
	cpu_set_t seen, older; /* with such threads on them: since the last ageing, and before it */
	int64_t updated_ns, ageing_due_ns;

	/* The next probe. */
	int cpu; /* or NO_CPU, until it is drawn */
	bool moves_when_due;
	int64_t due_ns; /* or NEVER */
	int64_t mean_gap_ns;
	int64_t random_gap_ns; /* the random part of the gap before `due_ns` */
	int64_t weight_ns;     /* the CPU time that its sample stands for, on the scale of a tick's sample */

	uint64_t random;
};

/* For how long a thread or a CPU is probed after it last gave a reason. */
int64_t probe_memory_ns(int64_t rate_hz);

static inline bool probe_schedule_covers(const struct probe_schedule *probes, int cpu)
{
	return cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET((size_t)cpu, &probes->cpus);
}

void probe_schedule_note_cpu(struct probe_schedule *probes, int cpu);

/* After a tick: chooses the CPUs from what it has seen. */
void probe_schedule_update(struct probe_schedule *probes, bool is_punctual, int64_t rate_hz, int64_t now_ns);

/* Before a sleep that would last until then: chooses the next probe's CPU, moves there unless
 * `moves_when_due`, and sets a probe's time if it falls sooner. If none does, a sampler that is not punctual
 * is unpinned again. */
void probe_schedule_plan(struct probe_schedule *probes, struct cpu_pinning *pinning, bool is_punctual,
			 int64_t rate_hz, int64_t until_ns);

/* To the next probe's CPU. One that the sampler cannot have is dropped until the next tick. */
bool probe_schedule_move(struct probe_schedule *probes, struct cpu_pinning *pinning);

/* After a sleep. */
void probe_schedule_note_waking(struct probe_schedule *probes, int64_t woke_ns);

/* The sleep that must follow a tick, if probes are to have a chance. */
int64_t probe_schedule_least_rest_ns(const struct probe_schedule *probes, bool is_punctual);
