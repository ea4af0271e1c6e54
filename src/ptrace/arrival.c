#include "ptrace/arrival.h"

#include "base/clock.h"
#include "ptrace/rerun.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

/*
 * WNOWAIT leaves a signal with its thread. Collecting the stop would erase the signal, and it would
 * be lost if pidprof were killed before passing it on.
 */
bool arrival_peek(pid_t tid, siginfo_t *info)
{
	*info = (siginfo_t){ 0 };
	return waitid(P_PID, (id_t)tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) == 0;
}

void arrival_reap(const struct stopper *stopper, struct stop *stop)
{
	if (stop->tid != stopper->own_child && waitpid(stop->tid, NULL, WNOHANG | __WALL) > 0)
		stop->was_reaped = true;
}

void arrivals_reap(const struct stopper *stopper)
{
	siginfo_t info;
	vec_each (stop, &stopper->traced)
		if (arrival_peek((*stop)->tid, &info) &&
		    stop_event_of(info.si_code, info.si_status) == EVENT_EXIT)
			arrival_reap(stopper, *stop);
}

bool arrival_take(struct stop *stop, const siginfo_t *info)
{
	enum stop_event event = stop_event_of(info->si_code, info->si_status);
	bool is_ordinary = event == EVENT_SIGNAL || event == EVENT_TRAP;
	if (is_ordinary && rerun_take_stop(stop, info->si_status)) {
		stop->began_ns -= stop->rerun_pause_ns;
		return true;
	}
	if (event == EVENT_CALL)
		rerun_take_call_stop(stop);
	if (is_ordinary || event == EVENT_CALL)
		stop->rerun_pause_ns += clock_now() - stop->began_ns;
	return false;
}

bool arrival_detach(const struct stop *stop)
{
	return ptrace(PTRACE_DETACH, stop->tid, 0, (long)stop->signal) == 0;
}

void arrivals_rule_out(const struct stopper *stopper, int64_t span_ns)
{
	int64_t now_ns = clock_now();
	vec_each (stop, &stopper->traced)
		if ((*stop)->phase != STOP_HELD && !(*stop)->dismissed_ns)
			(*stop)->began_ns = MIN((*stop)->began_ns + MAX(span_ns, 0), now_ns);
}
