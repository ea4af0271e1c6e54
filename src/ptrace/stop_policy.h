/* Whether a thread can be stopped now without harm, by what /proc shows of it. */
#pragma once

#include "base/clock.h"
#include "proc/thread.h"

/* A wait that is younger loses only that much if its timeout starts afresh. */
#define FRESH_WAIT_NS (20 * MILLISECOND)

/* From worst to best. */
enum stop_ease {
	EASE_NEEDLESS, /* it will never run the program's code again */
	EASE_UNSAFE,
	EASE_RESTARTS_TIMEOUT, /* its wait has a timeout, or is not known to have none */
	EASE_NEEDS_REPAIR,     /* it waits on, unless pidprof is killed before it has repaired the call */
	EASE_WAITS_ON,
	EASE_RUNNING,
};

enum stop_ease stop_ease_of(struct thread_files *files);
