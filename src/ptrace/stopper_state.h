/* What the stopper shares with its SIGCHLD handler. */
#pragma once

#include "ptrace/stop.h"
#include "ptrace/stop_policy.h"

struct stopper {
	VEC(struct stop *) traced;
	enum stop_risk tolerated;
	pid_t own_child;                  /* whose exit status is not the stopper's to collect */
	int schedstat;                    /* the tracer's own */
	struct busy_period {              /* during which the SIGCHLD handler may run */
		int64_t began_ns, cpu_ns; /* by the clock, and by the tracer's CPU time */
		bool postponed;           /* a SIGCHLD came in its first moments, and no poll since */
		bool has_timer;
		timer_t timer;
	} busy;
};
