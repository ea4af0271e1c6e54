/*
 * The one safety policy for stops: what a stop would risk for a thread, and how much risk each use may take.
 * stopper_ask enforces it, so no command can stop a thread without it.
 */
#pragma once

#include "base/clock.h"
#include "proc/thread.h"
#include "ptrace/call_effects.h"

/* From least to most. */
enum stop_risk {
	RISK_NONE,         /* it is running */
	RISK_WAITS_ON,     /* the kernel resumes its wait */
	RISK_NEEDS_REPAIR, /* it waits on, but gets EINTR if pidprof is killed before it has repaired the call
			    */
	/* As that, but a seccomp filter would then kill it; or a read may return less than it was to wait
	   for. */
	RISK_RARE_HARM,
	RISK_RESTARTS_TIMEOUT, /* its wait has a timeout, or is not known to have none */
	RISK_UNSAFE,
	RISK_NO_USER_CODE, /* it is exiting, dumping core or a kernel worker, so nothing is gained by a stop
			    */
};

#define TOLERATED_AT_EVERY_TICK RISK_NEEDS_REPAIR
#define TOLERATED_ONCE RISK_RARE_HARM
#define TOLERATED_AS_LAST_RESORT RISK_RESTARTS_TIMEOUT /* and the output must say so */

/* A wait that is younger loses only that much if its timeout starts afresh. */
#define FRESH_WAIT_NS (20 * MILLISECOND)

/* A thread that is inside a system call. */
struct wait_facts {
	struct system_call call;
	enum stop_cost cost;
	char state;    /* as /proc shows it; 'R' if it has been woken but has had no CPU yet */
	bool filtered; /* by seccomp */
	bool fresh;    /* known to have begun within FRESH_WAIT_NS */
};

/* Leaves `fresh` false. A new seccomp filter may be noticed a second late. */
struct wait_facts wait_facts_of(struct thread_files *files, char state, const struct system_call *call,
				const struct registers *registers);

enum stop_risk stop_risk_of_wait(const struct wait_facts *wait);

/* Reads all that it needs from /proc. `wait` is filled in if the result is RISK_RESTARTS_TIMEOUT. */
enum stop_risk stop_risk_read(struct thread_files *files, struct wait_facts *wait);
