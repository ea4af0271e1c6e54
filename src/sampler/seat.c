#include "sampler/seat.h"

#include "base/clock.h"
#include "base/random.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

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

/* The kernel's struct sched_attr, which older libcs lack and newer ones define. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

void seat_claim_priority(void)
{
	enum { SHORTEST_SLICE_NS = 100 * MICROSECOND };
	prctl(PR_SET_TIMERSLACK, 1);
	/* With privilege. Ticks are bounded work, and the kernel throttles a runaway. */
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) == 0)
		return;
	/* Without: from Linux 6.12, the thread with the shorter slice may preempt. */
	struct scheduling wanted = { .size = sizeof wanted,
				     .nice = getpriority(PRIO_PROCESS, 0),
				     .runtime_ns = SHORTEST_SLICE_NS };
	syscall(SYS_sched_setattr, 0, &wanted, 0);
}
