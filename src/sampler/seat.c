#include "sampler/seat.h"

#include "base/clock.h"
#include "base/random.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Long enough for the thread that the move displaced to get going again. */
#define NAP_NS (40 * MICROSECOND)

/* How long a CPU on which the sampler starved is left alone. */
#define SHUNNED_NS SECOND

#define LONG_TICK_NS (4 * MILLISECOND)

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

bool seat_take(struct seat *seat, int cpu)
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
	struct timespec nap = timespec_of(NAP_NS + (int64_t)random_below(&seat->random, NAP_NS));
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

int64_t seat_attentive_since(const struct seat *seat, int64_t now_ns)
{
	return now_ns - seat->guard.freed_ns < MILLISECOND ? seat->guard.starved_ns : now_ns;
}

/* The kernel's struct sched_attr, which older libcs lack and newer ones define. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

/* From Linux 6.12, the thread with the shorter slice may preempt. This takes no privilege. */
static void take_short_slices(void)
{
	enum { SHORTEST_SLICE_NS = 100 * MICROSECOND };
	struct scheduling wanted = { .size = sizeof wanted,
				     .nice = getpriority(PRIO_PROCESS, 0),
				     .runtime_ns = SHORTEST_SLICE_NS };
	syscall(SYS_sched_setattr, 0, &wanted, 0);
}

static bool take_real_time(void)
{
	return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) == 0;
}

bool seat_claim_priority(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	/* As chrt gives, to outrank a target that fills every CPU with real-time threads. */
	struct sched_param given;
	if (sched_getparam(0, &given) == 0 && given.sched_priority > 0)
		return false;
	if (take_real_time())
		return true;
	take_short_slices();
	return false;
}

static void set_modest(struct seat_pace *pace, bool modest)
{
	if (modest && !pace->modest)
		take_short_slices();
	else if (!modest && pace->modest)
		take_real_time();
	pace->modest = modest;
}

void seat_pace_begin(struct seat_pace *pace, size_t threads)
{
	enum { THREADS_OF_A_LONG_TICK = 100 };
	*pace = (struct seat_pace){ .real_time = seat_claim_priority(),
				    .used_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) };
	set_modest(pace, pace->real_time && threads > THREADS_OF_A_LONG_TICK);
}

void seat_pace(struct seat_pace *pace, int64_t tick_length_ns)
{
	int64_t before_ns = pace->used_ns;
	bool suspect = pace->real_time && (pace->modest || tick_length_ns > LONG_TICK_NS);
	pace->used_ns = suspect ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
	set_modest(pace, suspect && before_ns && pace->used_ns - before_ns > LONG_TICK_NS);
}
