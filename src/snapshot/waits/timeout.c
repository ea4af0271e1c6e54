#include "snapshot/waits/timeout.h"

#include <linux/futex.h>

enum { RELATIVE = -1 };

struct timeout_argument {
	uint64_t address;
	int64_t unit_ns; /* of its second field */
	clockid_t clock; /* of a deadline, or RELATIVE */
};

static struct timeout_argument of_futex(const uint64_t *arguments)
{
	int operation = (int)arguments[1] & FUTEX_CMD_MASK;
	bool by_calendar = arguments[1] & FUTEX_CLOCK_REALTIME || operation == FUTEX_LOCK_PI;
	return (struct timeout_argument){ arguments[3], 1,
					  operation == FUTEX_WAIT ? RELATIVE
					  : by_calendar           ? CLOCK_REALTIME
								  : CLOCK_MONOTONIC };
}

static struct timeout_argument argument_of(const struct system_call *call)
{
	const uint64_t *arguments = call->arguments;
	switch (call->kind) {
	case CALL_futex:
		return of_futex(arguments);
	case CALL_nanosleep:
		return (struct timeout_argument){ arguments[0], 1, RELATIVE };
	case CALL_clock_nanosleep:
		/* A negative clock is a CPU clock. */
		return (struct timeout_argument){ (clockid_t)arguments[0] < 0 ? 0 : arguments[2], 1,
						  arguments[1] & TIMER_ABSTIME ? (clockid_t)arguments[0]
									       : RELATIVE };
	case CALL_ppoll:
	case CALL_rt_sigtimedwait:
		return (struct timeout_argument){ arguments[2], 1, RELATIVE };
	case CALL_epoll_pwait2:
	case CALL_semtimedop:
		return (struct timeout_argument){ arguments[3], 1, RELATIVE };
	case CALL_select:
	case CALL_pselect6:
		return (struct timeout_argument){ arguments[4], call->kind == CALL_select ? MICROSECOND : 1,
						  RELATIVE };
	default:
		return (struct timeout_argument){ 0 };
	}
}

void timeout_explain(const struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	const struct system_call *call = &waiter->seen->call;
	bool is_epoll = call->kind == CALL_epoll_wait || call->kind == CALL_epoll_pwait;
	int milliseconds = is_epoll                  ? (int)call->arguments[3]
			   : call->kind == CALL_poll ? (int)call->arguments[2]
						     : -1;
	struct timeout_argument argument = argument_of(call);
	uint64_t time[2];
	wait->timeout_ns = milliseconds < 0 ? NO_TIMEOUT : milliseconds * MILLISECOND;
	if (!argument.address || !space_read(waiter_space(waiter), argument.address, time, sizeof time) ||
	    time[0] >= INT64_MAX / SECOND - 1 || time[1] >= (uint64_t)(SECOND / argument.unit_ns))
		return;
	int64_t ns = (int64_t)time[0] * SECOND + (int64_t)time[1] * argument.unit_ns;
	wait->until_deadline = argument.clock != RELATIVE;
	if (!wait->until_deadline)
		wait->timeout_ns = ns;
	else if (inquiry->live && process_shares_clocks(waiter->thread->tid))
		wait->timeout_ns = MAX(ns - clock_read(argument.clock), 0);
}
