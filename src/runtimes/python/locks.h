/* Which of Python's locks a blocked thread waits for, and who holds it. */
#pragma once

#include "runtimes/python/stacks.h"

struct python_wait {
	const char *kind; /* "GIL", "import lock", "RLock", "Lock" and so on */
	char name[256];   /* of the variable that holds it, or ""; not yet cleaned */
	uint64_t address; /* the same for all threads that wait for this lock */
	pid_t holder;     /* by its id in its own PID namespace; 0 unless it is certain */
	bool has_timeout; /* so it can be no part of a deadlock */
};

/* False if `call` is not a wait for one of them. Reads the target as it is now, so it may be asked again. */
must_check bool python_wait_find(struct python_subject subject, const struct python_stack *stack,
				 const struct system_call *call, struct python_wait *wait);
