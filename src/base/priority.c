#include "base/priority.h"

#include "base/clock.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONG_TICK_NS (4 * MILLISECOND)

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

/* A tid of 0 is the caller. */
static bool take_real_time(pid_t tid)
{
	return sched_setscheduler(tid, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) == 0;
}

bool priority_claim(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	/* Keep a priority that chrt has given: it may be needed to outrank real-time threads on every CPU. */
	struct sched_param given;
	if (sched_getparam(0, &given) == 0 && given.sched_priority > 0)
		return false;
	if (take_real_time(0))
		return true;
	take_short_slices();
	return false;
}

static void set_demoted(struct priority *priority, bool demoted)
{
	if (demoted && !priority->demoted) {
		starvation_guard_start(&priority->guard, take_real_time);
		take_short_slices();
	} else if (!demoted && priority->demoted) {
		priority->guard.is_needed = !take_real_time(0);
	}
	priority->demoted = demoted;
}

void priority_begin(struct priority *priority, size_t threads)
{
	enum { THREADS_OF_A_LONG_TICK = 100 };
	*priority = (struct priority){ .real_time = priority_claim(),
				       .used_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) };
	struct sched_param own;
	priority->level = sched_getparam(0, &own) == 0 ? own.sched_priority : 0;
	if (threads > THREADS_OF_A_LONG_TICK)
		priority_expect_long_tick(priority);
}

void priority_end(struct priority *priority)
{
	starvation_guard_stop(&priority->guard);
}

void priority_adjust(struct priority *priority, int64_t tick_length_ns)
{
	int64_t before_ns = priority->used_ns;
	bool suspect = priority->real_time && (priority->demoted || tick_length_ns > LONG_TICK_NS);
	priority->used_ns = suspect ? clock_read(CLOCK_THREAD_CPUTIME_ID) : 0;
	set_demoted(priority, suspect && before_ns && priority->used_ns - before_ns > LONG_TICK_NS);
}

void priority_expect_long_tick(struct priority *priority)
{
	set_demoted(priority, priority->real_time);
}

void priority_set_urgent(const struct priority *priority, bool urgent)
{
	if (priority->demoted && urgent)
		take_real_time(0);
	else if (priority->demoted)
		take_short_slices();
}
