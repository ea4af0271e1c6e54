#include "base/priority.h"

#include "base/clock.h"
#include "base/worker.h"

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

static bool drop_real_time(pid_t tid)
{
	return sched_setscheduler(tid, SCHED_OTHER, &(struct sched_param){ 0 }) == 0;
}

/* Among a thousand runnable threads a fair share is a thousandth of a CPU, and a capture of seconds would
 * burden the target for a minute. */
static const struct starvation_rule crowded_out = { false, 50 * MILLISECOND, 50 * MILLISECOND / 8,
						    take_real_time };

/* Behind a busy real-time thread the kernel saves some time for ordinary threads, but none for lower
 * real-time ones. */
static const struct starvation_rule outranked = { true, 500 * MILLISECOND, 1, drop_real_time };

/* That which chrt gave pidprof, once some thread has left it. */
static _Atomic int given_level;

void priority_leave_to_sampler(void)
{
	int level = worker_real_time_level(0);
	if (!level)
		return;
	given_level = level;
	drop_real_time(0);
}

bool priority_claim(struct starvation_guard *guard)
{
	prctl(PR_SET_TIMERSLACK, 1);
	starvation_guard_start(guard, &outranked);
	/* A priority that chrt has given may be needed to outrank real-time threads on every CPU. */
	if (worker_real_time_level(0) ||
	    (given_level &&
	     !sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = given_level })))
		return false;
	if (take_real_time(0))
		return true;
	starvation_guard_stop(guard);
	take_short_slices();
	return false;
}

static void set_demoted(struct priority *priority, bool demoted)
{
	if (demoted && !priority->demoted) {
		starvation_guard_start(&priority->crowd_guard, &crowded_out);
		take_short_slices();
	} else if (!demoted && priority->demoted) {
		priority->crowd_guard.is_needed = !take_real_time(0);
	}
	priority->demoted = demoted;
}

void priority_begin(struct priority *priority, size_t threads)
{
	enum { THREADS_OF_A_LONG_TICK = 100 };
	*priority = (struct priority){ .used_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) };
	priority->real_time = priority_claim(&priority->rank_guard);
	priority->level = worker_real_time_level(0);
	if (threads > THREADS_OF_A_LONG_TICK)
		priority_expect_long_tick(priority);
}

void priority_end(struct priority *priority)
{
	starvation_guard_stop(&priority->crowd_guard);
	starvation_guard_stop(&priority->rank_guard);
}

void priority_adjust(struct priority *priority, int64_t tick_length_ns)
{
	if (priority->rank_guard.has_acted && (priority->real_time || priority->level)) {
		priority->real_time = priority->demoted = false;
		priority->crowd_guard.is_needed = false;
		priority->level = 0;
		take_short_slices();
	}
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
