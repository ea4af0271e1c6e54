#include "sampler/scheduling/cpu_pinning.h"

#include "base/clock.h"
#include "base/random.h"

/* Long enough for the thread that the move displaced to get going again. */
#define NAP_NS (40 * MICROSECOND)

/* How long a CPU on which the sampler starved is left alone. */
#define AVOID_CPU_NS SECOND

void cpu_pinning_init(struct cpu_pinning *pinning)
{
	*pinning = (struct cpu_pinning){ 0 };
	sched_getaffinity(0, sizeof pinning->allowed, &pinning->allowed);
}

void cpu_pinning_end(struct cpu_pinning *pinning)
{
	cpu_pinning_release(pinning);
	watchdog_stop(&pinning->watchdog);
}

bool cpu_pinning_is_allowed(const struct cpu_pinning *pinning, int cpu)
{
	return cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET((size_t)cpu, &pinning->allowed);
}

bool cpu_pinning_may_use(const struct cpu_pinning *pinning, int cpu)
{
	int64_t freed_ns = pinning->watchdog.freed_ns;
	return cpu_pinning_is_allowed(pinning, cpu) &&
	       !(freed_ns && clock_now() - freed_ns < AVOID_CPU_NS && cpu == pinning->watchdog.starved_cpu);
}

static void obey_watchdog(struct cpu_pinning *pinning)
{
	if (atomic_exchange(&pinning->watchdog.unpinned, false)) {
		pinning->pinned = true;
		cpu_pinning_release(pinning);
	}
}

bool cpu_pinning_move_to(struct cpu_pinning *pinning, int cpu)
{
	obey_watchdog(pinning);
	if (!cpu_pinning_may_use(pinning, cpu) || !watchdog_start(&pinning->watchdog, &pinning->allowed))
		return false;
	if (!pinning->pinned || pinning->cpu != cpu) {
		cpu_set_t only;
		CPU_ZERO(&only);
		CPU_SET((size_t)cpu, &only);
		pinning->pinned = true;
		pinning->cpu = cpu;
		watchdog_expect(&pinning->watchdog, cpu, clock_now());
		if (sched_setaffinity(0, sizeof only, &only)) {
			cpu_pinning_release(pinning);
			return false;
		}
	}
	return true;
}

bool cpu_pinning_nap_on(struct cpu_pinning *pinning, int cpu, int64_t naps)
{
	if (!cpu_pinning_move_to(pinning, cpu))
		return false;
	struct timespec nap = timespec_of(naps * (NAP_NS + (int64_t)random_below(&pinning->random, NAP_NS)));
	nanosleep(&nap, NULL);
	return true;
}

void cpu_pinning_keep_until(struct cpu_pinning *pinning, int64_t wake_ns)
{
	obey_watchdog(pinning);
	if (pinning->pinned)
		watchdog_expect(&pinning->watchdog, pinning->cpu, wake_ns);
}

void cpu_pinning_release(struct cpu_pinning *pinning)
{
	if (!pinning->pinned)
		return;
	sched_setaffinity(0, sizeof pinning->allowed, &pinning->allowed);
	watchdog_relax(&pinning->watchdog);
	pinning->pinned = false;
}
