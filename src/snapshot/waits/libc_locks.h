/*
 * Which of the C library's locks a futex belongs to, and who holds it. A lock is recognised by its fields, so
 * stripped and static programs are no obstacle; all of them must fit before an owner is believed.
 */
#pragma once

#include "space/space.h"

/* A call of futex that waits. */
struct futex_wait {
	uint64_t address;
	uint32_t expected; /* the value that the thread saw there */
	bool inherits_priority, is_private;
	uint64_t sp;
};

struct libc_lock {
	const char *kind; /* NULL if the futex is not recognised */
	uint64_t address;
	pid_t owner; /* by its id in its own PID namespace, or 0 */
	uint32_t readers;
};

/* False if the call is no such wait. After a stop, the kernel may show one as restart_syscall. */
must_check bool futex_wait_of(const struct system_call *call, uint64_t sp, struct futex_wait *wait);

struct libc_lock libc_lock_find(const struct space *space, const struct futex_wait *wait);
