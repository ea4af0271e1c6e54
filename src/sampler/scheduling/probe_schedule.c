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

/* Without a real-time priority, the sampler can preempt a thread only after sleeping for as long as it last
 * kept that thread waiting. Its arrival on a CPU takes up to this. */
#define SHORTEST_FAIR_SLEEP_NS (80 * MICROSECOND)

/* Where all CPUs are busy. A stay is several timeslices, so that few probes follow an arrival; but among many
 * CPUs it is shorter, or a brief capture would miss some of them. */
#define STAY_NS (8 * MILLISECOND)
#define ALL_STAYS_NS (128 * MILLISECOND)

/* A timer's interrupt and a context switch take less, even under a hypervisor. A move takes two switches. */
#define USUAL_WAKING_NS (30 * MICROSECOND)
#define USUAL_MOVE_NS (2 * USUAL_WAKING_NS)

/* A longer delay has another cause, as when pidprof itself was stopped. */
#define LONGEST_DELAY_NS (20 * MILLISECOND)

enum { PROBES_PER_TICK_LIMIT = 8, TICKS_PER_LOAD_READING = 20 };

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

bool probe_schedule_note_outranked(struct probe_schedule *probes, const struct cpu_pinning *pinning, int cpu)
{
	if (!cpu_pinning_is_allowed(pinning, cpu))
		return false;
	CPU_SET((size_t)cpu, &probes->outranked);
	return probe_schedule_covers(probes, cpu) || CPU_EQUAL(&probes->outranked, &pinning->allowed);
}

void probe_schedule_move_on(struct probe_schedule *probes)
{
	probes->due_ns = NEVER;
	if (!probes->stay_left_ns)
		probes->cpu = NO_CPU;
}

void probe_schedule_update(struct probe_schedule *probes, bool is_punctual, int64_t rate_hz, int64_t now_ns)
{
	struct load *load = &probes->load;
	load->span_ns += probes->updated_ns ? MIN(now_ns - probes->updated_ns, SECOND) : 0;
	probes->updated_ns = now_ns;
	CPU_OR(&probes->cpus, &probes->seen, &probes->older);
	if (load->probed_ns <= load->all_ns / NEGLIGIBLE_PART)
		CPU_ZERO(&probes->cpus);
	probe_schedule_move_on(probes);
	if (is_punctual && CPU_COUNT(&probes->cpus) > 1)
		machine_load_update(&probes->machine, now_ns, TICKS_PER_LOAD_READING * SECOND / rate_hz);
	if (now_ns < probes->ageing_due_ns)
		return;
	probes->ageing_due_ns = now_ns + probe_memory_ns(rate_hz) / 2;
	probes->older = probes->seen;
	CPU_ZERO(&probes->seen);
	CPU_ZERO(&probes->outranked);
	*load = (struct load){ load->all_ns / 2,       load->probed_ns / 2,    load->brief_ns / 2,
			       load->all_bursts / 2,   load->brief_bursts / 2, load->span_ns / 2,
			       load->outranking_ns / 2 };
}

static int draw_cpu(struct probe_schedule *probes)
{
	uint64_t skip = random_below(&probes->random, (uint64_t)CPU_COUNT(&probes->cpus));
	int cpu = 0;
	while (!probe_schedule_covers(probes, cpu) || skip--)
		cpu++;
	return cpu;
}

static bool are_all_busy(const struct probe_schedule *probes)
{
	cpu_set_t busy;
	CPU_AND(&busy, &probes->cpus, &probes->machine.busy_cpus);
	return CPU_EQUAL(&busy, &probes->cpus);
}

/* In turn, since stays are too few for chance to share them evenly among many CPUs. */
static int begin_stay(struct probe_schedule *probes)
{
	do
		probes->stay_cpu = (probes->stay_cpu + 1) % CPU_SETSIZE;
	while (!probe_schedule_covers(probes, probes->stay_cpu));
	int64_t mean_ns = MIN(STAY_NS, ALL_STAYS_NS / CPU_COUNT(&probes->cpus));
	probes->stay_left_ns = mean_ns / 2 + (int64_t)random_below(&probes->random, (uint64_t)mean_ns);
	return probes->stay_cpu;
}

/* Moves there. One that the sampler cannot have is dropped until the next tick. False if no CPU is left. */
static bool choose_cpu(struct probe_schedule *probes, struct cpu_pinning *pinning, bool is_punctual)
{
	while (CPU_COUNT(&probes->cpus)) {
		if (!probe_schedule_covers(probes, probes->cpu)) {
			probes->is_staying = is_punctual && probes->may_stay && are_all_busy(probes);
			probes->cpu = probes->is_staying ? begin_stay(probes) : draw_cpu(probes);
		}
		if (cpu_pinning_move_to(pinning, probes->cpu))
			return true;
		CPU_CLR((size_t)probes->cpu, &probes->cpus);
	}
	return false;
}

static int64_t draw_gap_ns(struct probe_schedule *probes)
{
	double chance = (double)(1 + random_below(&probes->random, UINT32_MAX)) / UINT32_MAX;
	return probes->random_gap_ns = (int64_t)(-log(chance) * (double)probes->mean_gap_ns);
}

static double open_share(const struct probe_schedule *probes)
{
	return (double)(probes->coverage.open_ns + probes->mean_gap_ns) /
	       (double)(probes->coverage.runnable_ns + probes->mean_gap_ns);
}

double probe_schedule_blind_share(const struct probe_schedule *probes)
{
	return MAX(1 - open_share(probes), 0);
}

/* From earlier sleeps only, or a probe that came late in its own would weigh less. */
static int64_t weight_ns(const struct probe_schedule *probes)
{
	return llround(CPU_COUNT(&probes->cpus) * (double)probes->mean_gap_ns / open_share(probes));
}

/* To save stops, a delay that is shorter than a gap between probes gets one of its own only now and then. */
static void note_delay(struct probe_schedule *probes, int64_t from_ns, int64_t to_ns, int64_t usual_ns)
{
	int64_t span_ns = to_ns - from_ns;
	probes->delay_ns = span_ns > usual_ns && span_ns < LONGEST_DELAY_NS ? span_ns : 0;
	if (probes->due_ns == NEVER && probes->delay_ns &&
	    (int64_t)random_below(&probes->random, (uint64_t)probes->mean_gap_ns) < probes->delay_ns) {
		probes->is_extra = true;
		probes->due_ns = from_ns;
	}
}

void probe_schedule_plan(struct probe_schedule *probes, struct cpu_pinning *pinning, bool is_punctual,
			 int64_t rate_hz, int64_t until_ns)
{
	struct probe_coverage *coverage = &probes->coverage;
	int64_t shortest_ns = is_punctual ? SHORTEST_SLEEP_NS : SHORTEST_FAIR_SLEEP_NS;
	probes->due_ns = NEVER;
	probes->is_extra = false;
	probes->delay_ns = 0;
	if (!CPU_COUNT(&probes->cpus)) {
		cpu_pinning_release(pinning);
		return;
	}
	int64_t began_ns = clock_now(), period_ns = SECOND / rate_hz;
	probes->mean_gap_ns = MAX(period_ns / MIN(CPU_COUNT(&probes->cpus), PROBES_PER_TICK_LIMIT),
				  MIN(period_ns, USUAL_LEAST_GAP_NS));
	bool has_cpu = began_ns + shortest_ns < until_ns && choose_cpu(probes, pinning, is_punctual);
	probes->slept_cpu = pinning->pinned ? pinning->cpu : NO_CPU;
	coverage->slept_ns = clock_now();
	coverage->open_from_ns = has_cpu ? coverage->slept_ns + shortest_ns : until_ns;
	int64_t due_ns = has_cpu ? coverage->open_from_ns + draw_gap_ns(probes) : NEVER;
	coverage->alarm_ns = MIN(due_ns, until_ns);
	probes->weight_ns = weight_ns(probes);
	if (has_cpu && is_punctual && !probes->is_staying)
		note_delay(probes, began_ns, coverage->slept_ns, USUAL_MOVE_NS);
	if (probes->is_extra)
		return;
	if (due_ns < until_ns)
		probes->due_ns = due_ns;
	else if (!is_punctual) /* A tick keeps a thread waiting for longer, so let it find an idle CPU. */
		cpu_pinning_release(pinning);
}

struct probe_weight probe_schedule_weigh(const struct probe_schedule *probes, int64_t cpu_ns)
{
	int64_t estimated_ns = probes->is_extra ? 0 : probes->weight_ns;
	/* The host, or an idle CPU's waking, can delay the sampler too, but those are no thread's time. */
	int64_t used_ns = MIN(probes->delay_ns, cpu_ns);
	if (probes->is_extra && probes->delay_ns < probes->mean_gap_ns)
		used_ns = used_ns * probes->mean_gap_ns / probes->delay_ns;
	if (probes->is_staying)
		return (struct probe_weight){
			estimated_ns + used_ns * probes->weight_ns / probes->mean_gap_ns, 0
		};
	return (struct probe_weight){ estimated_ns, used_ns };
}

void probe_schedule_note_waking(struct probe_schedule *probes, bool is_punctual, int64_t woke_ns)
{
	enum { REMEMBERED_SLEEPS = 64, LONGEST_BLIND_NS = 4 * MILLISECOND };
	struct probe_coverage *coverage = &probes->coverage;
	int64_t cpus = CPU_COUNT(&probes->cpus), before_ns = coverage->woke_ns;
	coverage->woke_ns = woke_ns;
	if (!cpus || !before_ns)
		return;
	if (is_punctual && !probes->is_extra)
		note_delay(probes, MAX(coverage->alarm_ns, coverage->slept_ns), woke_ns, USUAL_WAKING_NS);
	/* While the sampler works, it has one of the CPUs itself. */
	int64_t open_ns = MAX(MIN(woke_ns, coverage->alarm_ns) - coverage->open_from_ns, 0),
		runnable_ns = woke_ns - before_ns - (coverage->slept_ns - before_ns) / cpus;
	/* At a high rate little time is open, and the other CPUs must not wait long for their turn. */
	probes->stay_left_ns = MAX(probes->stay_left_ns - MAX(open_ns, (woke_ns - before_ns) / 2), 0);
	coverage->open_ns += open_ns - coverage->open_ns / REMEMBERED_SLEEPS;
	coverage->runnable_ns +=
		MIN(runnable_ns, open_ns + LONGEST_BLIND_NS) - coverage->runnable_ns / REMEMBERED_SLEEPS;
}

int64_t probe_schedule_least_rest_ns(const struct probe_schedule *probes, bool is_punctual)
{
	return is_punctual || !CPU_COUNT(&probes->cpus) ? 0 : 3 * SHORTEST_FAIR_SLEEP_NS;
}
