#include "sampler/scheduling/cpu_pinning.h"

#include "base/clock.h"
#include "base/random.h"

/* Long enough for the thread that the move displaced to get going again. */
#define NAP_NS (40 * MICROSECOND)

/* How long a CPU on which the sampler starved is left alone. */
#define SHUNNED_NS SECOND

void seat_init(struct seat *seat)
{
	*seat = (struct seat){ 0 };
	sched_getaffinity(0, sizeof seat->allowed, &seat->allowed);
}

void seat_give_up(struct seat *seat)
{
	seat_leave(seat);
	seat_guard_stop(&seat->guard);
}

static bool is_open(const struct seat *seat, int cpu)
{
	int64_t freed_ns = seat->guard.freed_ns;
	return cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET((size_t)cpu, &seat->allowed) &&
	       !(freed_ns && clock_now() - freed_ns < SHUNNED_NS && cpu == seat->guard.starved_cpu);
}

static void heed_guard(struct seat *seat)
{
	if (atomic_exchange(&seat->guard.unpinned, false)) {
		seat->pinned = true;
		seat_leave(seat);
	}
}

bool seat_take(struct seat *seat, int cpu, int64_t naps)
{
	heed_guard(seat);
	if (!is_open(seat, cpu) || !seat_guard_start(&seat->guard, &seat->allowed))
		return false;
	if (!seat->pinned || seat->cpu != cpu) {
		cpu_set_t only;
		CPU_ZERO(&only);
		CPU_SET((size_t)cpu, &only);
		seat->pinned = true;
		seat->cpu = cpu;
		seat_guard_expect(&seat->guard, cpu, clock_now());
		if (sched_setaffinity(0, sizeof only, &only)) {
			seat_leave(seat);
			return false;
		}
	}
	struct timespec nap = timespec_of(naps * (NAP_NS + (int64_t)random_below(&seat->random, NAP_NS)));
	nanosleep(&nap, NULL);
	return true;
}

void seat_keep_until(struct seat *seat, int64_t wake_ns)
{
	heed_guard(seat);
	if (seat->pinned)
		seat_guard_expect(&seat->guard, seat->cpu, wake_ns);
}

void seat_leave(struct seat *seat)
{
	if (!seat->pinned)
		return;
	sched_setaffinity(0, sizeof seat->allowed, &seat->allowed);
	seat_guard_relax(&seat->guard);
	seat->pinned = false;
}
