/*
 * Whether a runnable thread is still inside the call in which it was last seen asleep.
 *
 * It may be leaving, or have been woken in the kernel only to sleep again. A stop would then end a
 * batch early or start a timeout afresh: some calls fail with EINTR even after theirs has fired
 * (tests/targets/ending_waits.c, herd.c). So such a thread is sampled without a stop, like a blocked one.
 */
#pragma once

#include "ptrace/stop_policy.h"
#include "sampler/scheduling/cpu_pinning.h"
#include "unwind/unwinder.h"

/* A word on the stack that holds a return address. */
struct return_slot {
	uint64_t address, value;
};

struct wait_watch {
	const struct space *space;
	bool watching;
	int repeats; /* stops that have found it in the same call since it was last seen asleep */
	struct registers registers;
	struct schedstat asleep;
	uint64_t blocked_signals; /* these change while a signal handler runs, though the stack may not */
	VEC(struct return_slot) returns; /* innermost first; they stay in place while the call lasts */
};

enum wait_verdict { WAIT_LEFT, WAIT_UNKNOWN, WAIT_INSIDE };

void wait_watch_begin(struct wait_watch *watch, const struct wait_facts *wait,
		      const struct registers *registers, const struct schedstat *asleep,
		      const struct thread_stat *stat);

/* The same for a thread whose call a stop has just caught, and which now makes it again. True if it is
 * watched. */
bool wait_watch_resume(struct wait_watch *watch, const struct wait_facts *wait,
		       const struct registers *registers, const struct schedstat *before,
		       uint64_t blocked_signals);
void wait_watch_deinit(struct wait_watch *watch);

/* From the sample that began the watch, once it is unwound. */
void wait_watch_note_returns(struct wait_watch *watch, const struct native_stack *native,
			     const struct stack_copy *stack);

/* False, which ends the watch, once the thread has called something else or has run for long. */
bool wait_watch_holds(struct wait_watch *watch, const struct schedstat *now, const struct thread_stat *stat);

/*
 * Tells the call from a loop after it that calls nothing, by letting the thread run a little.
 * `now` has the thread's totals, and is kept up to date; `cpu` is the one that it is on.
 */
enum wait_verdict wait_watch_judge(struct wait_watch *watch, struct thread_files *files,
				   struct schedstat *now, struct cpu_pinning *pinning, int cpu);
