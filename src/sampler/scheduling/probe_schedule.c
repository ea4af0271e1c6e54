#include "sampler/scheduling/probe_schedule.h"

#include "base/clock.h"
#include "base/random.h"

#include <math.h>
#include <sys/param.h>

/* Probes that came closer together, on average, would mostly see what the one before had done to the target.
 */
#define USUAL_LEAST_GAP_NS (500 * MICROSECOND)

/* A shorter sleep may end before another thread has got the CPU. */
#define SHORTEST_SLEEP_NS (20 * MICROSECOND)

/*
 * An ordinary thread cannot preempt another until that has had back the time that it waited for it. So such a
 * sampler sleeps for as long as its arrival has taken, and leaves the kernel to find an idle CPU for each
 * tick.
 */
#define SHORTEST_FAIR_SLEEP_NS (80 * MICROSECOND)

enum { PROBES_PER_TICK_LIMIT = 8 };

/* Threads that use less of the CPU time cannot move a share by much, and probes would disturb the others. */
enum { NEGLIGIBLE_PART = 100 };

int64_t probe_memory_ns(int64_t rate_hz)
{
	enum { MEMORY_TICKS = 200 };
	return MAX(2 * SECOND, MEMORY_TICKS * SECOND / rate_hz);
}

void probe_schedule_note_cpu(struct probe_schedule *probes, int cpu)
{
	if (cpu >= 0 && cpu < CPU_SETSIZE)
		CPU_SET((size_t)cpu, &probes->seen);
}

void probe_schedule_update(struct probe_schedule *probes, int64_t rate_hz, int64_t now_ns)
{
	struct load *load = &probes->load;
	load->span_ns += probes->updated_ns ? MIN(now_ns - probes->updated_ns, SECOND) : 0;
	probes->updated_ns = now_ns;
	CPU_OR(&probes->cpus, &probes->seen, &probes->older);
	if (load->probed_ns <= load->all_ns / NEGLIGIBLE_PART)
		CPU_ZERO(&probes->cpus);
	if (now_ns < probes->ageing_due_ns)
		return;
	probes->ageing_due_ns = now_ns + probe_memory_ns(rate_hz) / 2;
	probes->older = probes->seen;
	CPU_ZERO(&probes->seen);
	*load = (struct load){ load->all_ns / 2,     load->probed_ns / 2,    load->brief_ns / 2,
			       load->all_bursts / 2, load->brief_bursts / 2, load->span_ns / 2 };
}

/* Drops the CPUs that the sampler cannot have. False if none is left. */
static bool move_to_random_cpu(struct probe_schedule *probes, struct cpu_pinning *pinning)
{
	for (int count; (count = CPU_COUNT(&probes->cpus));) {
		uint64_t skip = random_below(&probes->random, (uint64_t)count);
		for (probes->cpu = 0; !probe_schedule_covers(probes, probes->cpu) || skip--;)
			probes->cpu++;
		if (cpu_pinning_move_to(pinning, probes->cpu))
			return true;
		CPU_CLR((size_t)probes->cpu, &probes->cpus);
	}
	return false;
}

void probe_schedule_plan(struct probe_schedule *probes, struct cpu_pinning *pinning, bool is_punctual,
			 int64_t rate_hz, int64_t until_ns)
{
	probes->due_ns = NEVER;
	if (!move_to_random_cpu(probes, pinning)) {
		cpu_pinning_release(pinning);
		return;
	}
	int64_t cpus = CPU_COUNT(&probes->cpus), period_ns = SECOND / rate_hz;
	probes->mean_gap_ns =
		MAX(period_ns / MIN(cpus, PROBES_PER_TICK_LIMIT), MIN(period_ns, USUAL_LEAST_GAP_NS));
	double chance = (double)(1 + random_below(&probes->random, UINT32_MAX)) / UINT32_MAX;
	probes->random_gap_ns = (int64_t)(-log(chance) * (double)probes->mean_gap_ns);
	int64_t due_ns = clock_now() + (is_punctual ? SHORTEST_SLEEP_NS : SHORTEST_FAIR_SLEEP_NS) +
			 probes->random_gap_ns;
	if (due_ns < until_ns)
		probes->due_ns = due_ns;
	else if (!is_punctual)
		cpu_pinning_release(pinning);
}
