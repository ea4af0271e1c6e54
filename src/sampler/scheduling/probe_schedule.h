/*
 * When and where probes fall; engine/probe.h says what they are. A probe sees one CPU, so there is about one
 * for each tick and each CPU in use, on a random one of those.
 *
 * The gaps are exponential. When the sampler goes to sleep the scheduler often starts a thread that has been
 * waiting, so evenly spread probes would miss the beginnings of bursts.
 *
 * The CPU is drawn anew after each probe and tick, since a thread that the sampler has displaced tends to
 * move to an idle one with the rest of its burst. The sampler moves before its sleep, whether or not a probe
 * falls in it. The move itself cannot be the probe: it favours system calls, as a request to stop does.
 *
 * Where all are busy a displaced thread stays, but each arrival starts a waiting thread, and the probes that
 * follow would find too many bursts that have just begun. So there the sampler stays on each CPU for a while.
 *
 * A kernel that does not preempt its own code can keep the sampler waiting, after a sleep or a move. The
 * thread that then gives way was in one system call all that time. A sampler that roams meets every such
 * call, so the delay counts as it is. One that stays meets only its own CPU's, so there it counts for the
 * probes that it put off.
 */
#pragma once

#include "base/clock.h"
#include "proc/machine_load.h"
#include "sampler/scheduling/cpu_pinning.h"

/* The CPU time that the target's threads have lately used. Each time is a part of the one before. */
struct load {
	int64_t all_ns;
	int64_t probed_ns; /* by those that wait or make system calls, and that only stops can sample */
	int64_t brief_ns;  /* by native code, in bursts too short for stops to do them justice */
	int64_t all_bursts, brief_bursts;
	int64_t span_ns;       /* in which they did */
	int64_t outranking_ns; /* apart from those: by real-time threads that keep the sampler waiting */
};

static inline bool load_is_light(const struct load *load)
{
	return load->all_ns < load->span_ns / 3;
}

/* Well above light, so that a load between the two changes no engine. */
static inline bool load_is_heavy(const struct load *load)
{
	return load->all_ns > load->span_ns / 3 * 2;
}

/* No probe can fall while the sampler works or has just gone to sleep, but threads run on. */
struct probe_coverage {
	int64_t woke_ns, slept_ns;
	int64_t open_from_ns, alarm_ns; /* between which a probe could fall in this sleep */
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
	cpu_set_t outranked;   /* on which threads that outrank the sampler have run since the last ageing */
	int64_t updated_ns, ageing_due_ns;
	bool may_stay, is_staying;
	int stay_cpu;         /* of the latest stay */
	int64_t stay_left_ns; /* of time in which probes can fall, so that each CPU gets as many */

	/* The next probe. */
	int cpu;        /* or NO_CPU, until it is drawn */
	int slept_cpu;  /* to which the sampler was pinned in its last sleep, or NO_CPU */
	int64_t due_ns; /* or NEVER */
	int64_t mean_gap_ns;
	int64_t random_gap_ns; /* the random part of the gap before `due_ns` */
	int64_t weight_ns;     /* the CPU time that its sample stands for, on the scale of a tick's sample */
	int64_t delay_ns;      /* for which the sampler was kept from its CPU, if that was unusually long */
	bool is_extra;         /* it was not planned, and stands only for that delay */

	double others_per_read; /* of the latest probe; a sample of a thread that was not lately found weighs
				   so many times more */
	uint64_t random;
};

/* For how long a thread or a CPU is probed after it last gave a reason. */
int64_t probe_memory_ns(int64_t rate_hz);

static inline bool probe_schedule_covers(const struct probe_schedule *probes, int cpu)
{
	return cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET((size_t)cpu, &probes->cpus);
}

void probe_schedule_note_cpu(struct probe_schedule *probes, int cpu);

/* For a thread that outranks the sampler. True if that keeps the sampler waiting: it probes that CPU, or has
 * no other. */
bool probe_schedule_note_outranked(struct probe_schedule *probes, const struct cpu_pinning *pinning, int cpu);

/* After a probe. */
void probe_schedule_move_on(struct probe_schedule *probes);

/* After a tick: chooses the CPUs from what it has seen. */
void probe_schedule_update(struct probe_schedule *probes, bool is_punctual, int64_t rate_hz, int64_t now_ns);

/* Before a sleep that would last until then: moves to the next probe's CPU, and sets a probe's time if it
 * falls sooner. If none does, a sampler that is not punctual is unpinned again. */
void probe_schedule_plan(struct probe_schedule *probes, struct cpu_pinning *pinning, bool is_punctual,
			 int64_t rate_hz, int64_t until_ns);

/* After a sleep. A late waking may make an extra probe due. */
void probe_schedule_note_waking(struct probe_schedule *probes, bool is_punctual, int64_t woke_ns);

struct probe_weight {
	int64_t estimated_ns, measured_ns;
};

/* Of the sample of a displaced thread, which has used `cpu_ns` since it was last read. */
struct probe_weight probe_schedule_weigh(const struct probe_schedule *probes, int64_t cpu_ns);

/* Of the time in which threads could lately run, the part in which no probe could fall. */
double probe_schedule_blind_share(const struct probe_schedule *probes);

/* The sleep that must follow a tick, if probes are to have a chance. */
int64_t probe_schedule_least_rest_ns(const struct probe_schedule *probes, bool is_punctual);
