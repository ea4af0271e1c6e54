#include "sampler/seat.h"

#include "base/clock.h"
#include "base/random.h"

/* Long enough for the thread that the move displaced to get going again. */
#define NAP_NS (40 * MICROSECOND)

void seat_init(struct seat *seat)
{
	*seat = (struct seat){ 0 };
	sched_getaffinity(0, sizeof seat->allowed, &seat->allowed);
}

bool seat_take(struct seat *seat, int cpu)
{
	if (cpu < 0 || cpu >= CPU_SETSIZE || !CPU_ISSET((size_t)cpu, &seat->allowed))
		return false;
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET((size_t)cpu, &only);
	if ((!seat->pinned || seat->cpu != cpu) && sched_setaffinity(0, sizeof only, &only))
		return false;
	seat->pinned = true;
	seat->cpu = cpu;
	struct timespec nap = timespec_of(NAP_NS + (int64_t)random_below(&seat->random, NAP_NS));
	nanosleep(&nap, NULL);
	return true;
}

void seat_leave(struct seat *seat)
{
	if (seat->pinned)
		sched_setaffinity(0, sizeof seat->allowed, &seat->allowed);
	seat->pinned = false;
}
