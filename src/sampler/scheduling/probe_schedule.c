#include "sampler/scheduling/probe_schedule.h"

#include "base/clock.h"
#include "base/random.h"

#include <sys/param.h>

/* Probes that came closer together would mostly see what the one before had done to the target. */
#define LEAST_PART_NS (500 * MICROSECOND)
#define SETTLE_NS (100 * MICROSECOND)

enum { PARTS_LIMIT = 8, STRETCH_LIMIT = 8 };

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
	CPU_OR(&probes->cpus, &probes->seen, &probes->older);
	if (load->probed_ns <= load->all_ns / NEGLIGIBLE_PART)
		CPU_ZERO(&probes->cpus);
	if (now_ns < probes->ageing_due_ns)
		return;
	probes->ageing_due_ns = now_ns + probe_memory_ns(rate_hz) / 2;
	probes->older = probes->seen;
	CPU_ZERO(&probes->seen);
	*load = (struct load){ load->all_ns / 2, load->probed_ns / 2, load->brief_ns / 2,
			       load->brief_bursts / 2 };
}

static int64_t random_ns(struct probe_schedule *probes, int64_t limit_ns)
{
	return (int64_t)random_below(&probes->random, (uint64_t)limit_ns);
}

/* Drops the CPUs that the sampler cannot have. False if none is left. */
static bool move_to_random_cpu(struct probe_schedule *probes, struct cpu_pinning *pinning)
{
	for (int count; (count = CPU_COUNT(&probes->cpus));) {
		int64_t skip = random_ns(probes, count);
		for (probes->cpu = 0; !probe_schedule_covers(probes, probes->cpu) || skip--;)
			probes->cpu++;
		if (cpu_pinning_move_to(pinning, probes->cpu))
			return true;
		CPU_CLR((size_t)probes->cpu, &probes->cpus);
	}
	return false;
}

void probe_schedule_plan(struct probe_schedule *probes, struct schedule *ticks, struct cpu_pinning *pinning)
{
	probes->due_ns = NEVER;
	if (!move_to_random_cpu(probes, pinning)) {
		cpu_pinning_release(pinning);
		probes->covered_ns = 0;
		return;
	}
	int64_t cpus = CPU_COUNT(&probes->cpus), period_ns = SECOND / ticks->rate_hz,
		part_ns = period_ns / MAX(MIN(MIN(cpus, PARTS_LIMIT), period_ns / LEAST_PART_NS), 1),
		earliest_ns = clock_now() + SETTLE_NS + random_ns(probes, SETTLE_NS / 2),
		from_ns = MAX(earliest_ns, probes->covered_ns),
		part_start_ns = from_ns - (from_ns - ticks->start_ns) % part_ns;
	probes->part_ns = part_ns;
	probes->part_end_ns = part_start_ns + part_ns;
	probes->due_ns = MAX(earliest_ns, ticks->due_ns < probes->part_end_ns
						  ? ticks->due_ns
						  : part_start_ns + random_ns(probes, part_ns));
	if (ticks->due_ns < probes->part_end_ns)
		ticks->due_ns = probes->due_ns;
	/* A probe also stands for the parts that went by while the sampler was busy. */
	probes->weight_ns = cpus * (probes->covered_ns ? MIN(probes->part_end_ns - probes->covered_ns,
							     STRETCH_LIMIT * part_ns)
						       : part_ns);
}

int64_t probe_schedule_take(struct probe_schedule *probes)
{
	probes->covered_ns = probes->part_end_ns;
	probes->due_ns = NEVER;
	return probes->weight_ns;
}
