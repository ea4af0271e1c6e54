/*
 * Keeping a process from unloading libraries for a moment, without waking its sleeping threads.
 *
 * Before glibc unmaps anything, it sets r_state and calls an empty function that is there for debuggers.
 * While the lock is held, that function leads to the stub, which waits until the lock is released or pidprof
 * has died.
 */
#pragma once

#include "heap/hooks/install.h"

struct unload_lock {
	const struct installation *installation;
	uint64_t state, function; /* r_debug, and its r_brk; that is 0 if there can be no lock */
	struct detour detour;
};

/* Only reads. */
void unload_lock_init(struct unload_lock *lock, const struct linker *linker,
		      const struct installation *installation);

/* False if the dynamic linker is at work. Release the lock in any case. */
must_check bool unload_lock_take(const struct unload_lock *lock, struct hold *hold);
void unload_lock_release(const struct unload_lock *lock, struct hold *hold);
